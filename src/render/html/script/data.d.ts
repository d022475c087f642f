// What ../data.rs writes into the page.

/** The position of a `T` among the parts. */
type Part<T> = number & { readonly kind?: T };

interface Page {
  summary: string;
  faults: string[];
  warnings: string[];
  sourcesRead: string[];
  heat: { rgb: [number, number, number]; dark: boolean }[];
  manual: Record<string, string[]>;
  kernels: Kernel[];
  application: Application | null;
  parts: unknown[];
}

interface Application {
  graphs: string | null;
  unprofiled: string[][];
  advice: string | null;
}

interface Kernel {
  id: string;
  name: string;
  full: Part<string>;
  about: string;
  verdict: string;
  label: string;
  stake: string | null;
  origin: string;
  order: Order;
  lead: string;
  sentence: string;
  code: string | null;
  application: string | null;
  details: Part<Details> | null;
}

interface Order {
  cost: number | null;
  excess: number | null;
  time: number | null;
}

interface Details {
  alerts: Note[];
  worst: { place: string; summary: string; cause: string | null } | null;
  fixes: Fix[][];
  together: string | null;
  patch: Part<Patch> | null;
  unpatched: string[];
  inferred: string | null;
  notes: Note[];
  excerpts: Part<Excerpt>[];
  ledger: Ledger | null;
  evidence: string[];
  plot: Part<Plot> | null;
}

interface Note {
  code: string;
  message: string;
}

interface Ledger {
  title: string;
  entries: { kind: string; count: string; share: number; words: string }[];
}

interface Excerpt {
  file: string | null;
  rows: Row[];
  folded: Row[];
}

type Row = [number: string, text: Part<string>, afterGap: boolean, line: Part<Line> | null];

interface Line {
  place: string;
  heat: number;
  requests: string;
  multiple: string;
  share: number;
  percent: string | null;
  summary: string;
  cause: string | null;
  cost: string | null;
  instructions: string[][];
  more: number;
  now: Part<BankMap> | null;
  fix: LineFix | null;
}

interface LineFix {
  change: string;
  after: Part<BankMap> | null;
}

interface Fix {
  text: string;
  cautions: string[];
}

interface Patch {
  change: string;
  trust: string;
  cautions: string[];
  diff: string;
  diff_base64?: string;
}

interface BankMap {
  total: string;
  banks: number;
  phases: { title: string; cells: Cell[] }[];
}

type Cell = [bank: number, span: number, depth: number, lanes: number[], heat: number];

type Spot = [across: number, up: number];
type Tick = [place: number, label: string];

interface Plot {
  across: Tick[];
  up: Tick[];
  counter: Spot[];
  titles: string[];
  addresses: Spot[];
  model: Spot[];
  low: Spot[];
  high: Spot[];
}

type Attributes = Record<string, string | number | boolean>;

/** What an element can hold. Empty values are left out. */
type Child = Node | string | number | false | null | undefined | Child[];
