-- Kernels that lack the Source counters, and so need profiling again, the longest first.
SELECT run, input, kernel, count(*) AS launches, round(sum(duration_ns) / 1000.0, 1) AS total_us,
       sum(hardware_conflicts) AS hardware_conflicts
FROM launches
WHERE verdict = 'undetermined'
GROUP BY run, kernel
ORDER BY total_us DESC;
