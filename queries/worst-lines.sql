-- The lines with the most excess, added up over each run's launches.
-- `multiple` is wavefronts over ideal: 1 is perfect.
SELECT run, kernel, file, line, sum(excess) AS excess,
       round(1.0 * sum(wavefronts) / sum(ideal), 2) AS multiple, text
FROM lines
WHERE excess > 0
GROUP BY run, kernel, file, line, text
ORDER BY sum(excess) DESC
LIMIT 50;
