-- Where fixing conflicts is estimated to save the most time, with the best fix.
SELECT run, kernel, count(*) AS launches,
       round(sum(duration_ns * time_saved) / 1000, 1) AS estimated_us,
       round(sum(duration_ns * time_saved_low) / 1000, 1) AS low_us,
       round(sum(duration_ns * time_saved_high) / 1000, 1) AS high_us, max(fix) AS fix
FROM launches
WHERE verdict = 'address-conflicts'
GROUP BY run, kernel
ORDER BY estimated_us DESC;
