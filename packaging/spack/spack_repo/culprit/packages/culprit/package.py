from pathlib import Path

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import (
    EnvironmentModifications,
    Executable,
    conflicts,
    depends_on,
    license,
    requires,
    run_after,
    variant,
    version,
)


class Culprit(CMakePackage):
    """Tells why a threaded, OpenMP or MPI program is slow: the source line responsible, who waits for it, and the time
    that a fix would save."""

    # The clone that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("BSD-3-Clause")

    version("main", branch="main")

    variant("mpi", default=True, description="Build the shim for the MPI of this spec")
    # Spack has no packages for these.
    variant("extras", default="system", values=str, description="A prefix that holds CLIPS 6.3 and robin-map")
    variant("d3", default="system", values=str, description="The path of a d3.min.js of version 5")

    requires("platform=linux target=x86_64:", msg="Culprit runs on Linux on x86-64 only")
    conflicts("%gcc@:11", msg="Culprit needs the C++20 of GCC 12")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")

    depends_on("boost@1.74:", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("eigen@3.4", type="build")
    depends_on("nlohmann-json@3.11:", type="build")

    depends_on("elfutils@0.188:")
    depends_on("fmt@9")
    depends_on("libiberty+pic")
    depends_on("muparser@2.3:")
    depends_on("otf2@3")
    depends_on("simdjson@3+shared")
    depends_on("sqlite@3")
    depends_on("tomlplusplus@3.3:")
    depends_on("zlib-api")
    depends_on("zstd")
    depends_on("zycore-c")
    depends_on("zydis@4")
    depends_on("mpi@3:", when="+mpi")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        if self.spec.variants["extras"].value != "system":
            env.append_path("CMAKE_PREFIX_PATH", self.spec.variants["extras"].value)

    def cmake_args(self) -> list[str]:
        arguments = [self.define("BUILD_TESTING", False), self.define("CULPRIT_FIND_MPI", False)]
        if self.spec.variants["d3"].value != "system":
            arguments.append(self.define("CULPRIT_D3", self.spec.variants["d3"].value))
        return arguments

    # This way serves every provider of MPI, and not only the two that pkg-config knows.
    @run_after("install", when="+mpi")
    def build_shim(self) -> None:
        Executable(self.prefix.bin.culprit)("doctor", "--build-mpi", self.spec["mpi"].mpicc)
