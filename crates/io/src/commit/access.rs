//! Gives a replacement the access controls of the file that it replaces, and never wider ones.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use xattr::FileExt;

use crate::CommitWarning;

const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;

/// The POSIX ACL, in the layout of Linux's `posix_acl_xattr.h`: a version, and then entries of a
/// 16-bit tag, 16-bit permissions and a 32-bit id, all little-endian.
const ACL_ATTRIBUTE: &str = "system.posix_acl_access";
const ACL_HEADER_BYTES: usize = 4;
const ACL_ENTRY_BYTES: usize = 8;
const ACL_TAG_OFFSET: usize = 0;
const ACL_PERMISSIONS_OFFSET: usize = 2;
const ACL_GROUP_OBJ: u8 = 0x04;
const ACL_GROUP: u8 = 0x08;
const ACL_MASK: u8 = 0x10;
const ACL_OTHER: u8 = 0x20;

/// Attributes that certify the previous contents. The kernel drops or recomputes them on a write.
const CONTENT_ATTRIBUTES: [&str; 3] = ["security.capability", "security.ima", "security.evm"];

/// Copies the owner, group, mode, ACL and other extended attributes of `original` to `replacement`.
pub(super) fn copy_access(
    original: &Path,
    replacement: &File,
    warnings: &mut Vec<CommitWarning>,
) -> io::Result<()> {
    let metadata = original.metadata()?;
    if metadata.nlink() > 1 {
        warnings.push(CommitWarning::HardLinksDetached { link_count: metadata.nlink() - 1 });
    }
    // Either call may be denied. The `fstat` that follows shows what took effect.
    if fchown(replacement, Some(metadata.uid()), Some(metadata.gid())).is_err() {
        let _ = fchown(replacement, None, Some(metadata.gid()));
    }
    let current = replacement.metadata()?;

    let mut mode = metadata.mode() & 0o7777;
    let mut acl = ignore_unsupported(xattr::get(original, ACL_ATTRIBUTE))?;
    if current.uid() != metadata.uid() {
        mode &= !SET_USER_ID;
        warnings.push(CommitWarning::OwnerChanged { uid: metadata.uid() });
    }
    if current.gid() != metadata.gid() {
        mode = restrict_for_other_group(mode, acl.as_deref_mut());
        warnings.push(CommitWarning::GroupChanged { gid: metadata.gid() });
    }

    copy_attributes(original, replacement, warnings)?;
    if let Some(acl) = acl {
        replacement.set_xattr(ACL_ATTRIBUTE, &acl)?;
    } else if ignore_unsupported(replacement.get_xattr(ACL_ATTRIBUTE))?.is_some() {
        // The replacement inherited the default ACL of its directory.
        replacement.remove_xattr(ACL_ATTRIBUTE)?;
    }
    // File systems without permissions reject `chmod`, and report one mode for all files.
    if replacement.metadata()?.mode() & 0o7777 != mode {
        replacement.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(())
}

/// Treats a file system without extended attributes as one on which none is set.
fn ignore_unsupported<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(T::default()),
        result => result,
    }
}

/// Copies all extended attributes except the POSIX ACL.
fn copy_attributes(
    original: &Path,
    replacement: &File,
    warnings: &mut Vec<CommitWarning>,
) -> io::Result<()> {
    for name in ignore_unsupported(xattr::list(original).map(Vec::from_iter))? {
        if name == ACL_ATTRIBUTE || CONTENT_ATTRIBUTES.iter().any(|skipped| name == *skipped) {
            continue;
        }
        let Err(error) = copy_attribute(original, replacement, &name) else { continue };
        let name = name.to_string_lossy().into_owned();
        // NFSv4 ACLs and security labels control access.
        if name.starts_with("system.") || name.starts_with("security.") {
            let message = format!("cannot keep its extended attribute {name}: {error}");
            return Err(io::Error::new(error.kind(), message));
        }
        warnings.push(CommitWarning::AttributeDropped { name });
    }
    Ok(())
}

fn copy_attribute(original: &Path, replacement: &File, name: &OsStr) -> io::Result<()> {
    if let Some(value) = xattr::get(original, name)?
        && replacement.get_xattr(name)?.as_ref() != Some(&value)
    {
        replacement.set_xattr(name, &value)?;
    }
    Ok(())
}

/// Returns the mode for a file whose owning group changes, and restricts `acl` to match.
///
/// Members of the new group were others or members of a named group, and members of the old group
/// become others. So both classes get only the permissions that all of those had.
fn restrict_for_other_group(mode: u32, acl: Option<&mut [u8]>) -> u32 {
    let mode = mode & !SET_GROUP_ID;
    let Some(acl) = acl else {
        let common = (mode >> 3) & mode & 0o7;
        return (mode & !0o077) | (common << 3) | common;
    };
    let entries = acl.get_mut(ACL_HEADER_BYTES..).unwrap_or_default();
    let entries = entries.as_chunks_mut::<ACL_ENTRY_BYTES>().0;
    let mut common = 0o7;
    for entry in entries.iter() {
        if matches!(entry[ACL_TAG_OFFSET], ACL_GROUP_OBJ | ACL_GROUP | ACL_MASK | ACL_OTHER) {
            common &= entry[ACL_PERMISSIONS_OFFSET];
        }
    }
    for entry in entries {
        if matches!(entry[ACL_TAG_OFFSET], ACL_GROUP_OBJ | ACL_OTHER) {
            entry[ACL_PERMISSIONS_OFFSET] = common;
        }
    }
    // With an ACL the group bits of the mode are the mask, which stays.
    (mode & !0o007) | u32::from(common)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_group_gets_only_what_the_group_and_others_both_had() {
        for (mode, expected) in [(0o640, 0o600), (0o664, 0o644), (0o604, 0o600), (0o2775, 0o755)] {
            assert_eq!(restrict_for_other_group(mode, None), expected, "{mode:o}");
        }
    }

    #[test]
    fn another_group_does_not_inherit_the_acl_entry_of_the_owning_group() {
        let encode_acl = |group: u8, other: u8| {
            let entries = [(0x01, 6), (0x02, 6), (0x04, group), (0x10, 6), (0x20, other)];
            let mut acl = vec![2, 0, 0, 0];
            for (tag, permissions) in entries {
                acl.extend([tag, 0, permissions, 0, 0, 0, 0, 0]);
            }
            acl
        };
        let mut acl = encode_acl(6, 4);
        assert_eq!(restrict_for_other_group(0o664, Some(&mut acl)), 0o664);
        assert_eq!(acl, encode_acl(4, 4));

        let mut acl = encode_acl(0, 4);
        assert_eq!(restrict_for_other_group(0o664, Some(&mut acl)), 0o660);
        assert_eq!(acl, encode_acl(0, 0));
    }
}
