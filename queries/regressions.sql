-- Kernels whose excess, as a multiple of the ideal, rose by over 1% since their previous run.
WITH history AS (
    SELECT kernel, block, run, label, 1.0 * sum(excess) / sum(ideal) AS now
    FROM launches
    WHERE ideal > 0
    GROUP BY kernel, block, run
), steps AS (
    SELECT *, lag(now) OVER (PARTITION BY kernel, block ORDER BY run) AS previous FROM history
)
SELECT kernel, block, run, label, round(previous, 3) AS previous, round(now, 3) AS now
FROM steps
WHERE now > previous * 1.01
ORDER BY run DESC, now - previous DESC;
