"""A job on two one-core devices, or as two ranks with one each, against the same job on one."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks.method import BenchError, NoPeerError, Report, Side
from benchmarks.programs import Programs, thread_counts

ONE_CORE_DEVICES = {"POCL_DEVICES": "basic basic", "CLNET_PLATFORM": "pocl"}
SHARED_MEMORY = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}
# Open MPI counts whole cores as slots, and two virtual ones may be halves of one.
MPIRUN = ("mpirun", "-n", "2", "--use-hwthread-cpus")


@dataclass(frozen=True)
class Team:
    job: Callable[[Programs], Side]
    as_ranks: bool

    def side(self, programs: Programs, label: str, devices: str) -> Side:
        variables = (
            programs.variables | ONE_CORE_DEVICES | SHARED_MEMORY | {"CLNET_DEVICE": devices}
        )
        side = self.job(replace(programs, variables=variables))

        def check(report: Report) -> None:
            side.check(report)
            if len(report["devices"]) != len(devices.split(",")):
                raise BenchError(f"{label} ran on {len(report['devices'])} devices")

        def work() -> float:
            """A profile holds the first device's share alone."""
            assert side.work
            return len(devices.split(",")) * side.work()

        return replace(side, label=label, check=check, work=None if self.as_ranks else work)

    def ours(self, programs: Programs) -> Side:
        if self.as_ranks:
            return self.side(replace(programs, launcher=MPIRUN), "clnet as two ranks", "0,1")
        return self.side(programs, "clnet on two devices", "0,1")

    def theirs(self, programs: Programs) -> list[Side]:
        if thread_counts()[-1] < 2:
            raise NoPeerError("it needs two cores")
        has_mpi = shutil.which("mpirun") and programs.runner.with_name("clnet-mpi.so").exists()
        if self.as_ranks and not has_mpi:
            raise NoPeerError("it needs a build with MPI")
        return [self.side(programs, "clnet on one device", "0")]
