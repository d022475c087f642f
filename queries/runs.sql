-- The runs, with the numbers and labels that --run takes.
SELECT run.id AS run, run.label, run.input, run.imported_at, count(launch.id) AS launches, sum(excess) AS excess
FROM run LEFT JOIN launch ON launch.run = run.id
GROUP BY run.id
ORDER BY run.id;
