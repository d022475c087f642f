"""measure.py TITLE RUNS COMMAND: a table row with a shell command's median time and peak memory."""
import resource
import statistics
import subprocess
import sys
import time

title, runs, command = sys.argv[1:]
seconds = []
for _ in range(int(runs)):
    start = time.perf_counter()
    subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)
    seconds.append(time.perf_counter() - start)
megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(f"| {title} | {statistics.median(seconds):.3f} s | {megabytes:,.0f} MB |", flush=True)
