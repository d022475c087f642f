-- Kernels that ran at several grid sizes, with their counts for each block.
-- The excess should stay constant while the counter grows.
SELECT kernel, block, blocks, round(avg(waves), 2) AS waves,
       round(avg(1.0 * excess / blocks), 2) AS excess_per_block,
       round(avg(1.0 * hardware_conflicts / blocks), 2) AS counter_per_block,
       count(*) AS launches
FROM launches
WHERE (kernel, block) IN (SELECT kernel, block FROM launches GROUP BY 1, 2 HAVING count(DISTINCT blocks) > 1)
GROUP BY kernel, block, blocks
ORDER BY kernel, block, blocks;
