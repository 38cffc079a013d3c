//! Files from writers that depart from the format or declare wrong statistics, through the command.

mod lenient;
mod patch;
mod statistics;
