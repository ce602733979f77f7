// The data in a page, as ../html.cpp writes it. Each `result` is the command's --json, of which only what the views
// use is listed. Times are nanoseconds unless a name ends in _s.

type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: any) => void)>;
type Query = Record<string, string | number | undefined>;

interface View {
  name: string;
  title: string;
  /** What its link carries besides the name. */
  query?: Query;
  draw(main: HTMLElement, query: URLSearchParams): void;
}

interface Sentence {
  text: string;
  ink: string;
}
interface Place {
  function: string | null;
  file: string | null;
  line: number | null;
  /** For a line of Python or the like: the native function beneath it. */
  native?: string | null;
}
interface Site extends Place {
  stack: string[];
  source: string | null;
}
interface Share extends Place {
  seconds: number;
}
/** Time, waiting, blame, and time on the critical path, in seconds. */
type Costs = [number, number, number, number];

interface Gain {
  gain_s: number;
  gain_low_s: number;
  gain_high_s: number;
}
interface Trial extends Gain {
  command: string;
  same_output: boolean;
  difference: string | null;
}
interface Finding extends Gain {
  kind: string;
  summary: string;
  explanation: string;
  advice: string;
  in_pattern: string | null;
  phase: string | null;
  symptom: Site;
  cause: Site & { locations: number[]; object: string | null };
  breakdown: Share[];
  lost_s: number;
  at_least: boolean;
  p99_gain_s: number | null;
  /** The median training step. */
  step?: { now_s: number; fixed_s: number } | null;
  tried: Trial | null;
  explained_by: string[];
}
interface Dismissal {
  what: string;
  seconds: number;
  reason: string;
  explained: boolean;
  site: Site | null;
}
interface Latency {
  function: string;
  calls: number;
  p50_s: number;
  p99_s: number;
  max_s: number;
  queued: number;
  own_p99_s: number;
  slowest: { share: number; text: string; site: Site | null; cause: Site | null }[];
}
interface Device {
  name: string;
  busy_s: number;
  span_s: number;
  idle: { cause: string; seconds: number }[];
  /** Their time on the critical path. */
  kernels: { name: string; seconds: number }[];
  /** Of the first kernel. */
  halving_gain_s: number | null;
}
interface Efficiency {
  parallel: number | null;
  load_balance: number | null;
  communication: number | null;
  serialisation: number | null;
  transfer: number | null;
}
interface Effect {
  kind: string;
  object: string | null;
  allocation: Site | null;
  pattern: string | null;
  seconds: number;
  aborts: number | null;
  retries: number | null;
  undone_s: number | null;
  links: {
    victim: Site;
    victims: number[];
    part: string | null;
    cause: Site;
    causers: number[];
    cause_part: string | null;
    reason: string | null;
    seconds: number;
    count: number;
  }[];
  uses: { site: Site; part: string; locations: number[]; writes: boolean }[];
}
interface Pattern {
  name: string;
  description: string | null;
  lost_s: number | null;
  formula: string | null;
  formula_values: string | null;
  explanations: { kind: string; share: number; text: string; advice: string | null; finding: number | null }[];
  inference: {
    name: string;
    parent: number | null;
    condition: string;
    holds: boolean;
    lost_s: number | null;
    measured: string[];
  }[];
  inner: Pattern | null;
}
interface Search {
  methodology: string;
  runs: number;
  data_bytes: number;
  experiments: { name: string; command: string; measures: string; reused: boolean; bytes: number }[];
  hypotheses: {
    why: string;
    where: string | null;
    when: { from_s: number; to_s: number };
    verdict: string;
    value: number | null;
    threshold: number | null;
    parent: number | null;
  }[];
  steps: {
    goal: string;
    method: string;
    rule: string;
    subject: string | null;
    outcome: string;
    rejected: string | null;
    parent: number | null;
  }[];
}
interface Diagnosis {
  run: {
    wall_s: number;
    events: number;
    messages: number;
    ranks: number;
    cores: number;
    coverage: number;
    format: string;
    location_names: string[];
  };
  verdict: string;
  hang: object | null;
  findings: Finding[];
  combined_gain_s: number | null;
  combined_gain_low_s: number | null;
  combined_gain_high_s: number | null;
  best: { name: string; value: string; gain_s: number } | null;
  dismissed: Dismissal[];
  latency: Latency | null;
  core_time: { use: string; seconds: number }[];
  devices?: Device[];
  efficiency: Efficiency & { mpi: Efficiency | null; threads: Efficiency | null };
  critical_path: Share[];
  blame: Share[];
  waits: { kind: string; site: Site; seconds: number }[];
  regions: { name: string; calls: number | null; exclusive_s: number; inclusive_outermost_s: number }[];
  effects: Effect[];
  pattern: Pattern | null;
  search: Search;
}

interface Label {
  activity: number;
  kind: string;
  call: string;
  site: Place;
  folded: boolean;
}
interface Listing {
  file: string;
  origin: "checked" | "unchecked" | "recorded";
  lines: { number: number; text: string; costs: Costs; called_s: number }[];
}
interface Plot {
  from: number;
  to: number;
  chain: { waiter: number; latecomer: number; begin: number; until: number; label: Label }[];
  waited_s: number;
  waiters: number[];
  paths: { site: Place; late_s: number; early_s: number }[];
  compared: number;
}
interface Picture {
  timeline: {
    labels: Label[];
    /** From, to, and whether it is exact. */
    periods: [number, number, boolean][];
    parts: number;
    rows: { location: number; packed: string }[];
    legs: string;
  };
  calls: { parent: number; site: Place; module: string; costs: Costs }[];
  /** A cell is from, to, messages, bytes and seconds of waiting. */
  matrix: { groups: [number, number][]; cells: number[][] };
  listings: Listing[];
  plots: Plot[];
}
interface Table {
  name: string;
  title: string;
  columns: string[];
  rows: (string | number | null)[][];
}
interface Run {
  title: string;
  result: Diagnosis;
  opening: Sentence[];
  /** For each dismissed loss, whether it is large enough for the first screen. */
  notable: boolean[];
  caveats: Sentence[];
  outlook: string;
  /** Packed: each one's waiting, blame and time on the critical path. */
  locations: string;
  findings: { gain: Sentence[]; lead_in: string; rule: string; evidence: [string, string][] }[];
  tables: Table[];
  picture: Picture;
  /** Added by the scripts: which of a comparison's two it is, and its timeline once that is unpacked. */
  side?: string;
  unpacked?: Unpacked;
}

type Measure = "waiting" | "blame" | "critical";
/** In seconds. */
interface LocationTimes extends Record<Measure, number> {
  id: number;
}

/** Stretches in order of time. Each fills `weights` of the lane's height, so that the sums in one cell stack up. */
interface Lane {
  starts: ArrayLike<number>;
  ends: ArrayLike<number>;
  keys: ArrayLike<number>;
  weights?: ArrayLike<number>;
}
/** One location, or several that live one after another. */
interface Row extends Lane {
  members: number[];
  starts: number[];
  ends: number[];
  keys: number[];
  weights: number[];
  locations: number[];
  /** Who ends each wait, or else `noPeer` or `inSum`. */
  peers: number[];
}
interface Unpacked {
  rows: Row[];
  rowOf: Map<number, number>;
  legs: { location: number; from: number; to: number }[];
  duration: number;
  /** The functions that have a colour of their own. */
  functions: string[];
}
/** One bar of a timeline. */
interface Stretch {
  row: number;
  index: number;
}
/** What a stretch stands for. */
interface Facts {
  location: number;
  from: number;
  to: number;
  length: number;
  label: Label;
  peer: number;
}
/** A span that shows one stretch, and the locations that have a part in that. */
interface Moment {
  from: number;
  to: number;
  chosen: Stretch;
  felt?: Stretch;
  locations: number[];
}
/** What a timeline shows. */
interface Shot {
  from: number;
  to: number;
  rows: number[];
  byFunction: boolean;
  showsPath: boolean;
  showsDependencies: boolean;
  plot?: Plot;
  place?: Place;
  chosen?: Stretch;
  /** A wait that the chosen stretch holds up. */
  felt?: Stretch;
}

interface Page {
  title: string;
  text: string;
}
interface DiagnosePage extends Page {
  command: "diagnose";
  run: Run;
}
interface ComparePage extends Page {
  command: "compare";
  result: {
    verdict: string;
    before_s: number | null;
    after_s: number | null;
    gain_s: number | null;
    gain_low_s: number | null;
    gain_high_s: number | null;
    predicted_gain_s: number | null;
  };
  opening: Sentence[];
  caveats: Sentence[];
  gone: number[];
  added: number[];
  left: [number, number][];
  before: Run | null;
  after: Run | null;
}

interface Chain {
  states: { name: string; visits: number; occupancy: number; mean_holding_s: number }[];
  transitions: { from: string; to: string; probability: number; count: number }[];
}
interface Band {
  hertz: number;
  power: number;
}
interface Sequence {
  name: string;
  states: string[];
  /** When each visit begins, and then when the last ends. */
  times: number[];
}
type Transform =
  | { kind: "clip"; from: number; to: number }
  | { kind: "aggregate" | "project"; states: string[]; name: string }
  | { kind: "filter"; percent: number };
interface ModelPage extends Page {
  command: "model";
  /** It has transitions only if the tracks are not `whole`. */
  result: Chain & {
    period_s: number | null;
    phases: { from_s: number; to_s: number }[];
    views: { frequency: Band[] };
    warnings: string[];
  };
  opening: Sentence[];
  fit: Sentence[];
  origin: string;
  tracks: { name: string; packed: string }[];
  whole: boolean;
  joint: boolean;
  options: string[];
  operands: string[];
}

interface Estimate {
  at: Record<string, number>;
  value: number;
  low: number;
  high: number;
}
interface Law {
  name: string;
  formula: string;
  group: string;
  error: number | null;
  measured: Estimate[];
  predictions: Estimate[];
  warnings: string[];
}
interface Curve {
  parameter: number;
  at: number[];
  /** The parameter, the value, and its interval. */
  points: [number, number, number, number][];
}
interface ScalePage extends Page {
  command: "scale";
  result: { parameters: string[]; runs: number; models: Law[]; warnings: string[] };
  opening: Sentence[];
  takeovers: Sentence[];
  omitted: number;
  curves: Curve[][];
}
