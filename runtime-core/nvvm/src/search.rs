//! Where drivers, toolkits, conda and pip put libnvvm and libdevice.

use std::env;
use std::path::{Path, PathBuf};

/// Folders that are laid out like a CUDA toolkit, best first.
pub struct Places(pub(crate) Vec<PathBuf>);

impl Places {
    pub fn from_environment() -> Self {
        // An empty setting or entry would stand for the current folder.
        let named = |name| std::path::absolute(urox_settings::read::path(&env::var_os(name)?).ok()?).ok();
        let listed = |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
        let mut pythons = listed("PATH").into_iter().map(|folder| folder.join("python3"));
        let python = pythons.find(|python| python.is_absolute() && python.exists());
        let program = env::args_os().next().map(PathBuf::from).filter(|program| program.is_absolute());
        let beside = [program, env::current_exe().ok(), python];
        let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(named);
        let prefixes = prefixes
            .chain(own_prefix())
            .chain(beside.iter().flatten().filter_map(|program| Some(program.parent()?.parent()?.to_owned())))
            .chain(env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(".local")))
            .chain([PathBuf::from("/usr/local")]);
        let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(named);
        let usual = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].map(PathBuf::from);
        let from_pip =
            listed("PYTHONPATH").into_iter().flat_map(std::path::absolute).flat_map(|packages| pip_toolkits(&packages));
        Self(toolkits.chain(from_pip).chain(prefixes.flat_map(|prefix| in_prefix(&prefix))).chain(usual).collect())
    }

    pub fn libnvvm(&self) -> Vec<PathBuf> {
        self.existing(&["nvvm/lib64/libnvvm.so.4", "nvvm/lib64/libnvvm.so", "lib/libnvvm.so.4"]).collect()
    }

    pub fn libdevice(&self) -> Option<PathBuf> {
        self.existing(&["nvvm/libdevice/libdevice.10.bc"]).next()
    }

    pub fn existing(&self, names: &[&str]) -> impl Iterator<Item = PathBuf> {
        self.0.iter().filter_map(move |root| names.iter().map(|name| root.join(name)).find(|path| path.is_file()))
    }
}

/// Where pip or `urox install` put Urox, and so where pip put the `libdevice` extra.
fn own_prefix() -> Option<PathBuf> {
    let file = urox_loaded::own_file().filter(|file| file.is_absolute())?.canonicalize().ok()?;
    let lib = file.ancestors().take(5).filter(|folder| folder.ends_with("lib")).last()?;
    Some(lib.parent()?.to_owned())
}

/// A container may have the file without the link that bears its SONAME.
pub fn drivers_libnvvm(folder: &Path) -> Option<PathBuf> {
    let usual = folder.join("libnvidia-nvvm.so.4");
    if usual.is_file() { Some(usual) } else { starting_with(folder, "libnvidia-nvvm.so.").pop() }
}

fn starting_with(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let matching = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
    let mut paths: Vec<_> = matching.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn pip_toolkits(packages: &Path) -> [PathBuf; 2] {
    ["nvidia/cuda_nvcc", "nvidia/cu13"].map(|package| packages.join(package))
}

/// conda makes the prefix itself a toolkit.
fn in_prefix(prefix: &Path) -> Vec<PathBuf> {
    let pythons = starting_with(&prefix.join("lib"), "python3");
    let packages = pythons.iter().flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    packages.flat_map(|packages| pip_toolkits(&packages)).chain([prefix.to_owned()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touch(root: &Path, name: &str) -> PathBuf {
        let path = root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, "").unwrap();
        path
    }

    #[test]
    fn finds_each_packages_layout() {
        for (package, library) in [
            ("lib/python3.12/site-packages/nvidia/cuda_nvcc", "nvvm/lib64/libnvvm.so"),
            ("lib/python3.11/dist-packages/nvidia/cu13", "lib/libnvvm.so.4"),
            ("", "nvvm/lib64/libnvvm.so.4"),
        ] {
            let prefix = tempfile::tempdir().unwrap();
            assert_eq!(Places(in_prefix(prefix.path())).libdevice(), None);
            let root = prefix.path().join(package);
            let (libnvvm, libdevice) = (touch(&root, library), touch(&root, "nvvm/libdevice/libdevice.10.bc"));
            let places = Places(in_prefix(prefix.path()));
            assert_eq!((places.libnvvm(), places.libdevice()), (vec![libnvvm], Some(libdevice)));
        }
    }

    #[test]
    fn finds_the_drivers_copy_without_its_link() {
        let folder = tempfile::tempdir().unwrap();
        touch(folder.path(), "libnvidia-nvvm70.so.4");
        assert_eq!(drivers_libnvvm(folder.path()), None);
        let versioned = touch(folder.path(), "libnvidia-nvvm.so.580.178.04");
        assert_eq!(drivers_libnvvm(folder.path()), Some(versioned));
    }
}
