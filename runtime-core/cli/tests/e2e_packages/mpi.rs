//! Four MPICH ranks on this machine, one for each of four GPUs, with one kernel cache.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::outside::*;
use crate::support::*;

const GPUS: &str = "sm_90/1GiB/GPU 0,sm_90/1GiB/GPU 1,sm_90/1GiB/GPU 2,sm_90/1GiB/GPU 3";
/// Ranks take the GPUs in reverse, so that one which ignored its selector could not be right by chance.
const RANK: &str =
    r#"ONEAPI_DEVICE_SELECTOR=cuda:$((3 - MPI_LOCALRANKID)) UROX_FAKE_REPORT=counts-$MPI_LOCALRANKID exec "$@""#;
const EXPECTED: &str = "\
rank 0 on GPU 3: contexts on 3, bytes on 3
rank 1 on GPU 2: contexts on 2, bytes on 2
rank 2 on GPU 1: contexts on 1, bytes on 1
rank 3 on GPU 0: contexts on 0, bytes on 0
total 79800
";

fn compile(home: &Home) {
    write(&home.join("ranks.cpp"), include_str!("programs/ranks.cpp"));
    let mut icpx = Command::new(toolchain("bin/icpx"));
    icpx.current_dir(home.join("")).env("ICPXCFG", toolchain("bin/x86_64-conda-linux-gnu-icpx.cfg"));
    icpx.args(["ranks.cpp", "-o", "ranks", "-fsycl", "-fsycl-targets=spir64,nvptx64-nvidia-cuda"]);
    icpx.arg(format!("--cuda-path={}", toolchain("").display())).arg("-I").arg(toolchain("envs/cluster/include"));
    icpx.arg(toolchain("envs/cluster/lib/libmpi.so")).arg("-Wl,--allow-shlib-undefined").succeeded();
}

fn job(home: &Home, cache: &Path, wrapper: &[&str]) -> Command {
    let mut mpiexec = home.command(cluster_tool("mpiexec"));
    mpiexec.args(["-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", "127.0.0.1", "-n", "4"]);
    mpiexec.args(["sh", "-c", RANK, "rank"]).args(wrapper).arg("./ranks");
    // Shared memory only, and no look at the GPUs by MPI itself.
    mpiexec.env("MPIR_CVAR_CH4_NETMOD", "ucx").env("UCX_TLS", "self,posix").env("UCX_MODULES", "^cuda");
    let folders = [test_drivers("cuda"), toolchain("lib"), toolchain("envs/cluster/lib")];
    mpiexec.env("LD_LIBRARY_PATH", env::join_paths(folders).unwrap()).env("CUDA_HOME", toolchain(""));
    mpiexec.env("UROX_FAKE_DEVICES", GPUS).env("UROX_CACHE_DIR", cache).env("MPIEXEC_TIMEOUT", "300");
    // On a busy machine the kernel could count as hot, and add its forms to the cache.
    mpiexec.env("UROX_SPECIALIZE", "off");
    mpiexec
}

/// From the driver's counts at exit, which also show that no rank touched another GPU on its way out.
fn ranks_that_compiled(home: &Home) -> usize {
    let compiled = |rank: &u32| {
        let counts = fs::read_to_string(home.join(&format!("counts-{rank}"))).unwrap();
        let contexts = counts.lines().filter(|line| line.starts_with("contexts ") && !line.ends_with(" 0"));
        assert_eq!(Vec::from_iter(contexts), [format!("contexts {} 1", 3 - rank)]);
        counts.contains("calls cuLinkComplete ")
    };
    (0..4).filter(compiled).count()
}

#[test]
fn each_rank_touches_only_its_own_gpu_and_all_share_one_cache() {
    let home = Home::new();
    compile(&home);
    let urox = dist("bin/urox");
    let urox = urox.to_str().unwrap();
    let intels_loader = format!("UR_ADAPTERS_SEARCH_PATH={}", dist("lib/urox-gpu").display());
    for (name, wrapper) in [
        ("ptx", &[urox, "run"][..]),
        ("spirv", &["env", "UROX_SPIRV=only", urox, "run"]),
        ("no-wrapper", &["env", &intels_loader]),
    ] {
        let cache = home.join(name);
        assert_eq!(job(&home, &cache, wrapper).quiet_output(), EXPECTED, "{name}");
        assert!(ranks_that_compiled(&home) > 0, "{name}");
        let report = home.command(urox).args(["cache", "--json"]).env("UROX_CACHE_DIR", &cache).quiet_output();
        // The program's kernel, and Urox's own.
        assert_mentions(&report, &["\"entries\": 2,"]);

        assert_eq!(job(&home, &cache, wrapper).quiet_output(), EXPECTED, "{name}");
        assert_eq!(ranks_that_compiled(&home), 0, "{name}");
    }
}
