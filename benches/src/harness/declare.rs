//! How a workload is declared: a name, a seeded fixture, sizes and variants.

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use parqtune_measure::protocol::{Declaration, Job, Settings, VariantDeclaration};
use parqtune_measure::{Inputs, Reading, Role};

use super::{Checked, Outcome};

/// What a fixture may depend on.
pub struct Context {
    /// The run's settings.
    pub settings: Settings,
    /// An empty folder that is removed after the sample.
    pub folder: PathBuf,
    /// Whether standard input is the socket on which xtask asks for slices.
    pub is_interleaved: bool,
}

/// A workload's input, which is built outside the measured region.
pub trait Fixture: Any {
    /// The input rows of one run.
    fn rows(&self) -> usize;

    /// The SHA-256 of everything that the variants read.
    fn inputs(&self) -> Result<Inputs>;
}

/// One variant, ready to run.
pub(super) trait Task {
    fn run(&mut self) -> Result<()>;

    fn check(&mut self) -> Result<Checked>;
}

struct Bound<F: 'static, R>(&'static F, R);

impl<F, O: Outcome<F>, R: FnMut() -> O> Task for Bound<F, R> {
    fn run(&mut self) -> Result<()> {
        self.1().drain()
    }

    fn check(&mut self) -> Result<Checked> {
        self.1().check(self.0)
    }
}

type Build = Box<dyn Fn(usize, &'static Context) -> Result<Box<dyn Fixture>>>;
type Prepare = Box<dyn Fn(&'static dyn Any) -> Result<Box<dyn Task>>>;

/// A workload. `F` is its fixture's type while variants are added, and is erased by [`done`](Self::done).
pub struct Workload<F = ()> {
    /// What xtask is told about it.
    pub declaration: Declaration,
    fixture_type: TypeId,
    build: Build,
    variants: Vec<Prepare>,
    fixture: PhantomData<F>,
}

impl<F: Fixture> Workload<F> {
    /// A workload whose fixture `build` makes for a size.
    pub fn new(
        family: impl Into<String>,
        about: impl Into<String>,
        build: impl Fn(usize, &'static Context) -> Result<F> + 'static,
    ) -> Self {
        Self {
            declaration: Declaration {
                family: family.into(),
                about: about.into(),
                ..Declaration::default()
            },
            fixture_type: TypeId::of::<F>(),
            build: Box::new(move |size, context| Ok(Box::new(build(size, context)?))),
            variants: Vec::new(),
            fixture: PhantomData,
        }
    }

    /// The sizes of a default run, and those that `--all` adds.
    #[must_use]
    pub fn sizes(mut self, default: &[usize], more: &[usize]) -> Self {
        (self.declaration.sizes, self.declaration.more_sizes) = (default.to_vec(), more.to_vec());
        self
    }

    /// Makes it part of `--quick`, at this size.
    #[must_use]
    pub fn quick(mut self, size: impl Into<Option<usize>>) -> Self {
        self.declaration.quick_size = size.into();
        self
    }

    /// The sizes at which it is counted, and judged by the gate. Its `after` must use one thread.
    #[must_use]
    pub fn counted(mut self, sizes: &[usize]) -> Self {
        self.declaration.counted_sizes = sizes.to_vec();
        self
    }

    /// Times it only when a filter or a suite asks for it.
    #[must_use]
    pub fn on_request(mut self) -> Self {
        self.declaration.on_request = true;
        self
    }

    /// Marks it as a job on whole files, which is timed only [on request](Self::on_request).
    #[must_use]
    pub fn whole_file(mut self) -> Self {
        self.declaration.is_whole_file = true;
        self.on_request().may_start_threads()
    }

    /// Keeps its processes from being pinned to one core.
    #[must_use]
    pub fn may_start_threads(mut self) -> Self {
        self.declaration.may_start_threads = true;
        self
    }

    /// Adds a variant.
    #[must_use]
    pub fn variant<O: Outcome<F>>(
        self,
        name: &str,
        role: Role,
        run: impl Fn(&'static F) -> O + Copy + 'static,
    ) -> Self {
        self.prepared(name, role, move |fixture| Ok(move || run(std::hint::black_box(fixture))))
    }

    /// Adds a variant that needs preparation which is not part of the work.
    #[must_use]
    pub fn prepared<O: Outcome<F>, R: FnMut() -> O + 'static>(
        mut self,
        name: &str,
        role: Role,
        prepare: impl Fn(&'static F) -> Result<R> + 'static,
    ) -> Self {
        self.add(name, role, prepare);
        self
    }

    /// Runs the variant that was added last only up to this size.
    #[must_use]
    pub fn up_to(mut self, max_size: usize) -> Self {
        self.declaration.variants.last_mut().expect("a variant was added").max_size = max_size;
        self
    }

    /// Ends the declaration.
    pub fn done(self) -> Workload {
        let Self { declaration, fixture_type, build, variants, .. } = self;
        Workload { declaration, fixture_type, build, variants, fixture: PhantomData }
    }
}

impl<T> Workload<T> {
    /// Adds a variant if this workload's fixture is an `F`.
    pub fn add<F: Fixture, O: Outcome<F>, R: FnMut() -> O + 'static>(
        &mut self,
        name: &str,
        role: Role,
        prepare: impl Fn(&'static F) -> Result<R> + 'static,
    ) {
        if self.fixture_type == TypeId::of::<F>() {
            self.declaration.variants.push(VariantDeclaration {
                name: name.into(),
                role,
                max_size: usize::MAX,
            });
            self.variants.push(Box::new(move |fixture| {
                let fixture: &F = fixture.downcast_ref().expect("the type was checked");
                Ok(Box::new(Bound(fixture, prepare(fixture)?)))
            }));
        }
    }

    pub(super) fn prepare(
        &self,
        job: &Job,
        context: &'static Context,
    ) -> Result<(Box<dyn Task>, Reading)> {
        let index =
            self.declaration.variants.iter().position(|variant| variant.name == job.variant);
        // A process runs one job, so its fixture may as well live forever.
        let fixture: &'static dyn Fixture = Box::leak((self.build)(job.size, context)?);
        let reading = Reading {
            inputs: fixture.inputs()?,
            rows: fixture.rows() as u64,
            ..Reading::default()
        };
        Ok((self.variants[index.context("there is no such variant")?](fixture)?, reading))
    }
}
