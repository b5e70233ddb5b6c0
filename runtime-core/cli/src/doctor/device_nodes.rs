//! Whether this user may open the GPUs' device nodes. Drivers report a refusal as "no device".

use std::fs::{self, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use urox_abi::*;

use super::{Finding, Status};

const AMD: &str = "0x1002";
const INTEL: &str = "0x8086";

/// `root` is where the file system starts.
pub fn examine(backend: ur_backend_t, root: &Path) -> Vec<Finding> {
    let render_nodes = |vendor: &str| {
        let mut nodes = entries(&root.join("dev/dri"), |name| name.starts_with("renderD"));
        nodes.retain(|node| {
            let device = root.join("sys/class/drm").join(node.file_name().unwrap_or_default());
            fs::read_to_string(device.join("device/vendor")).is_ok_and(|id| id.trim() == vendor)
        });
        nodes
    };
    let is_nvidia = |name: &str| {
        name.strip_prefix("nvidia").is_some_and(|rest| ["ctl", "-uvm"].contains(&rest) || rest.parse::<u32>().is_ok())
    };
    let nodes = match backend {
        UR_BACKEND_CUDA => entries(&root.join("dev"), is_nvidia),
        UR_BACKEND_HIP => [vec![root.join("dev/kfd")], render_nodes(AMD)].concat(),
        UR_BACKEND_LEVEL_ZERO => render_nodes(INTEL),
        _ => Vec::new(),
    };
    nodes.iter().filter_map(|node| refusal(node, root)).collect()
}

fn entries(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.filter(|e| is_wanted(&e.file_name().to_string_lossy())).map(|e| e.path()).collect();
    paths.sort();
    paths
}

fn refusal(node: &Path, root: &Path) -> Option<Finding> {
    let error = OpenOptions::new().read(true).write(true).open(node).err()?;
    if error.kind() != ErrorKind::PermissionDenied {
        return None;
    }
    let start = format!("no permission to open {}", node.display());
    // File modes refuse with EACCES, and control groups with EPERM.
    if error.raw_os_error() == Some(libc::EPERM) {
        return Some(Status::Note.says(format_args!("{start}: the container or the job was not given this device")));
    }
    let id = node.metadata().ok()?.gid().to_string();
    let groups = fs::read_to_string(root.join("etc/group")).unwrap_or_default();
    let entry = groups.lines().find(|line| line.split(':').nth(2) == Some(&id));
    let group = entry.and_then(|line| line.split(':').next()).unwrap_or(&id);
    Some(Status::Problem.says(if id == "0" {
        format!("{start}, which only root may use; ask the administrator to change its mode")
    } else {
        format!("{start}; join its group with `sudo usermod -aG {group} $USER`, then log in again")
    }))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    #[allow(unsafe_code)]
    fn a_closed_node_is_blamed_on_its_own_backend() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        fs::create_dir_all(root.join("dev/dri")).unwrap();
        fs::create_dir_all(root.join("sys/class/drm/renderD128/device")).unwrap();
        fs::write(root.join("sys/class/drm/renderD128/device/vendor"), "0x1002\n").unwrap();
        for (node, mode) in
            [("dev/dri/renderD128", 0), ("dev/kfd", 0o666), ("dev/nvidiactl", 0o666), ("dev/nvidia0", 0)]
        {
            fs::write(root.join(node), "").unwrap();
            fs::set_permissions(root.join(node), fs::Permissions::from_mode(mode)).unwrap();
        }
        fs::set_permissions(root, fs::Permissions::from_mode(0o755)).unwrap();

        // Root opens anything, so this thread becomes nobody for file access. For other users that fails, harmlessly.
        // SAFETY: the calls take plain numbers.
        let user = unsafe { libc::setfsuid(65534) };
        let [cuda, hip, level_zero] =
            [UR_BACKEND_CUDA, UR_BACKEND_HIP, UR_BACKEND_LEVEL_ZERO].map(|b| examine(b, root));
        // SAFETY: as above.
        unsafe { libc::setfsuid(user as u32) };

        assert!(matches!(&cuda[..], [only] if only.status == Status::Problem && only.text.contains("dev/nvidia0")));
        assert!(matches!(&hip[..], [only] if only.text.contains("renderD128")));
        assert!(level_zero.is_empty());
    }
}
