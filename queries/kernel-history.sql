-- Each kernel from run to run, oldest first.
-- Excess for each request does not depend on the size of the problem.
SELECT kernel, run, label, imported_at, count(*) AS launches,
       round(1.0 * sum(excess) / sum(requests), 3) AS excess_per_request,
       round(avg(duration_ns) / 1000, 1) AS mean_us,
       max(registers) AS registers, max(shared_bytes) AS shared_bytes
FROM launches
GROUP BY kernel, run
ORDER BY kernel, run;
