"""many_pages.py COUNT FOLDER: writes FOLDER/pages, with COUNT runs, and FOLDER/grids.csv, with COUNT grid sizes."""

import pathlib
import sys

HEADER = (
    "ID,Process ID,Kernel Name,Grid Size,Block Size,"
    "memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal\n"
)


def row(number: int, process: int, kernel: str, blocks: int) -> str:
    return f'{number},{process},{kernel}(),"({blocks}, 1, 1)","(256, 1, 1)",{blocks * 64},{blocks * 8}\n'


count, folder = int(sys.argv[1]), pathlib.Path(sys.argv[2])
(folder / "pages").mkdir(parents=True)
for run in range(count):
    launches = [row(number, run + 1, f"kernel_{number}", 128) for number in range(3)]
    (folder / "pages" / f"{run}.csv").write_text(HEADER + "".join(launches))
sizes = [row(number, 1, "kernel", number + 1) for number in range(count)]
(folder / "grids.csv").write_text(HEADER + "".join(sizes))
