-- Launches whose hardware counter shows conflicts although no address conflicts.
-- No layout changes these; `expected` is the model's estimate for other L1 traffic.
SELECT run, launch, kernel, grid, hardware_conflicts, arbitration_predicted AS expected,
       round(100.0 * hardware_conflicts / wavefronts, 1) AS percent_of_wavefronts,
       instr(findings, 'false-alarm') > 0 AS ncu_warns
FROM launches
WHERE verdict = 'counter-only'
ORDER BY hardware_conflicts DESC;
