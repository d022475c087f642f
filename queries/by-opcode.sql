-- Shared traffic by kind of instruction.
-- A 64-bit access needs 2 wavefronts a request and a 128-bit one 4, so compare with the ideal.
SELECT opcode, count(*) AS instructions, sum(requests) AS requests, sum(wavefronts) AS wavefronts,
       sum(excess) AS excess, round(1.0 * sum(wavefronts) / sum(ideal), 2) AS multiple
FROM instructions
GROUP BY opcode
ORDER BY sum(excess) DESC, sum(wavefronts) DESC;
