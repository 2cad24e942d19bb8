"""conda_env.py FOLDER PLATFORM PACKAGE...

Puts packages from conda-forge in a folder: the Pythons and tools that PyPI does not have. The
platform is "native", or conda's name of another, such as win-64."""

import asyncio
import sys

import rattler
from rattler.package_streaming import download_and_extract

# Packages for macOS ask which version it is. Others ignore this.
MACOS = rattler.GenericVirtualPackage(
    rattler.PackageName("__osx"), rattler.Version("11.0"), rattler.BuildString("0")
)


async def create(folder: str, platform: str, *packages: str) -> None:
    is_native = platform == "native"
    target = rattler.Subdir.current() if is_native else rattler.Subdir(platform)
    system = rattler.VirtualPackage.detect() if is_native else [MACOS]
    records = await rattler.solve(
        ["conda-forge"], packages, platforms=[target, "noarch"], virtual_packages=system
    )
    if not platform.startswith("osx"):
        await rattler.install(records, folder, platform=target, show_progress=False)
        return
    for record in records:  # installing would need Apple's codesign
        await download_and_extract(rattler.Client(), record.url, folder)


if __name__ == "__main__":
    asyncio.run(create(*sys.argv[1:]))
