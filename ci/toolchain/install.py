"""Install conda-forge packages into a prefix, on a machine that has no conda."""

import argparse
import asyncio
import os
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def create(prefix: Path, specs: list[str], *, alone: bool) -> None:
    """Solve `specs` for this machine, then download and link the packages."""
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    if alone:
        names = {spec.partition("=")[0] for spec in specs}
        records = [record for record in records if record.name.normalized in names]
    megabytes = sum(record.size or 0 for record in records) // 1_000_000
    print(f"{len(records)} packages, at most {megabytes} MB to download", flush=True)
    await install(records, target_prefix=prefix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--no-deps", action="store_true", help="leave out the packages that these need")
    arguments = parser.parse_args()
    asyncio.run(create(arguments.prefix, arguments.specs, alone=arguments.no_deps))
    # The installer's worker threads outlive it, and now and then abort an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    main()
