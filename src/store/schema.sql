-- Version 1. NULL always means "not measured". docs/store.md describes the views.

CREATE TABLE run (
    id          INTEGER PRIMARY KEY,
    batch       INTEGER NOT NULL,      -- the same for the runs of one import
    label       TEXT,
    input       TEXT NOT NULL,         -- the file, as it was named
    imported_at TEXT NOT NULL,         -- UTC
    digest      TEXT NOT NULL UNIQUE,  -- of the measurements: a run is kept once
    form        TEXT NOT NULL,         -- whole, counter-page or source-page
    warnings    TEXT NOT NULL,         -- JSON array
    fault       TEXT                   -- why only a part of the input is here
);

CREATE TABLE launch (
    id        INTEGER PRIMARY KEY,
    run       INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    number    INTEGER NOT NULL,        -- ncu's ID
    kernel    TEXT NOT NULL,
    grid      TEXT,                    -- 128×128
    block     TEXT,
    blocks    INTEGER,
    device    TEXT,
    arch      INTEGER,                 -- 90 is sm_90
    -- The answer when it was imported. Commands other than `query` work it out afresh.
    verdict   TEXT NOT NULL,
    duration_ns INTEGER,
    requests  INTEGER,
    wavefronts INTEGER,
    ideal     INTEGER,
    excess    INTEGER,
    hardware_conflicts    INTEGER,
    arbitration_observed  INTEGER,
    arbitration_predicted INTEGER,
    time_saved      REAL,              -- estimated fraction of the duration
    time_saved_low  REAL,
    time_saved_high REAL,
    waves     REAL,
    registers INTEGER,
    shared_bytes INTEGER,
    occupancy REAL,
    findings  TEXT NOT NULL,           -- codes, between spaces
    fix       TEXT,                    -- the best one
    -- What it was worked out from.
    metrics   TEXT NOT NULL,           -- JSON object, by ncu's names, in base units
    details   TEXT NOT NULL            -- JSON object
);
CREATE INDEX launch_by_run ON launch (run);

CREATE TABLE line (
    launch     INTEGER NOT NULL REFERENCES launch ON DELETE CASCADE,
    file       TEXT,                   -- NULL without line information
    line       INTEGER,
    text       TEXT,
    requests   INTEGER,
    wavefronts INTEGER,
    ideal      INTEGER,
    excess     INTEGER NOT NULL,
    ratio      REAL,                   -- wavefronts / ideal
    time_saved REAL,
    cause      TEXT
);
CREATE INDEX line_by_launch ON line (launch);

-- Instructions that touched shared memory.
CREATE TABLE instruction (
    launch     INTEGER NOT NULL REFERENCES launch ON DELETE CASCADE,
    position   INTEGER NOT NULL,       -- of its function in the launch; 0 is the kernel
    offset     INTEGER NOT NULL,
    opcode     TEXT,
    sass       TEXT,
    file       TEXT,                   -- the innermost
    line       INTEGER,
    requests   INTEGER,
    wavefronts INTEGER,
    ideal      INTEGER,
    excess     INTEGER NOT NULL,
    replay     TEXT NOT NULL,
    PRIMARY KEY (launch, position, offset)
) WITHOUT ROWID;

CREATE TABLE execution (
    launch   INTEGER NOT NULL REFERENCES launch ON DELETE CASCADE,
    position INTEGER NOT NULL,
    function INTEGER NOT NULL REFERENCES function,
    executed TEXT NOT NULL,            -- JSON arrays: warps and threads at each instruction
    threads  TEXT NOT NULL,
    PRIMARY KEY (launch, position)
);

-- Code and source files are shared by all runs that have them.
CREATE TABLE function (
    id      INTEGER PRIMARY KEY,
    digest  TEXT NOT NULL UNIQUE,
    name    TEXT NOT NULL,
    binary  BLOB,
    details TEXT NOT NULL              -- JSON object: SASS text, line table, arrays, parameters, calls
);

CREATE TABLE source (
    id     INTEGER PRIMARY KEY,
    digest TEXT NOT NULL UNIQUE,
    path   TEXT NOT NULL,
    lines  TEXT NOT NULL,              -- JSON object, by line number
    provenance TEXT NOT NULL           -- JSON: "embedded", "excerpt" or {"disk": path}
);

-- From an Nsight Systems export.
CREATE TABLE kernel_time (
    run       INTEGER NOT NULL REFERENCES run ON DELETE CASCADE,
    signature TEXT NOT NULL,
    mangled   TEXT,
    launches  INTEGER NOT NULL,
    total_ns  INTEGER NOT NULL
);

CREATE VIEW launches AS
SELECT run, label, input, imported_at, number AS launch, kernel, grid, block, blocks, device, arch, verdict,
       duration_ns, requests, wavefronts, ideal, excess, hardware_conflicts, arbitration_observed,
       arbitration_predicted, time_saved, time_saved_low, time_saved_high, waves, registers, shared_bytes,
       occupancy, findings, fix
FROM launch JOIN run ON run.id = launch.run;

CREATE VIEW lines AS
SELECT run, label, input, number AS launch, kernel, file, line, text, line.requests, line.wavefronts, line.ideal,
       line.excess, ratio, line.time_saved, cause
FROM line JOIN launch ON launch.id = line.launch JOIN run ON run.id = launch.run;

CREATE VIEW instructions AS
SELECT run, label, input, number AS launch, kernel, function.name AS function, offset, opcode, sass, file, line,
       instruction.requests, instruction.wavefronts, instruction.ideal, instruction.excess, replay
FROM instruction
JOIN execution USING (launch, position)
JOIN function ON function.id = execution.function
JOIN launch ON launch.id = instruction.launch
JOIN run ON run.id = launch.run;
