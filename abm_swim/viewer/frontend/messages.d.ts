// The messages between Python and the page. `session.py` and `display.py` build them.

export type Command = { command: string; buffer?: ArrayBuffer; [argument: string]: unknown };
export type Buffers = Partial<Record<string, ArrayBuffer>>;
export type Signals = Record<string, number | null>;
export type Texts = Record<string, string>;

/** The part of anywidget's model that the page uses. */
export interface WidgetModel {
  get(name: "whole_page"): boolean;
  get(name: "_modules"): Texts;
  send(content: object, callbacks?: undefined, buffers?: ArrayBuffer[]): void;
  on(event: "msg:custom", listener: (reply: Reply, buffers: DataView<ArrayBuffer>[]) => void): void;
  off(event: "msg:custom", listener: (reply: Reply, buffers: DataView<ArrayBuffer>[]) => void): void;
}

export interface Reply {
  id: string;
  array_names: string[];
  notes: string[];
  error?: string;
  is_halted?: boolean;
  setup?: Setup;
  frame?: Frame;
  background?: Background;
  download?: { name: string; text: string };
}

export interface Setup {
  version: number;
  scene: Scene | null;
  max_swimmer_count: number;
  max_policy_bytes: number;
  max_upload_bytes: number;
  scenario?: string;
  scenarios?: [key: string, title: string][];
  description?: string;
  data_note?: string;
  controls?: Control[];
  command?: string;
  link_values?: Texts;
  typed_values?: Texts;
}

export interface Control {
  name: string;
  kind: "choice" | "bool" | "int" | "float" | "text";
  description: string;
  unit: string;
  range: string;
  choices: string[];
  slider: { low: number; high: number; is_logarithmic: boolean } | null;
  is_file: boolean;
  is_locked: boolean;
  is_pending: boolean;
  placeholder: string;
  value: string;
}

export interface Scene {
  dims: number;
  low: number[];
  high: number[];
  edges: string[];
  /** Balls, as x, y, z and radius. */
  solids: number[][];
  /** Polygons and images, each as closed rings of [x, y] for an even-odd fill. */
  outlines: number[][][][];
  target: number[];
  dt: number;
  rate: number;
  length_unit: string;
  time_unit: string;
  layers: string[];
  color_options: string[];
  has_phases: boolean;
  has_training: boolean;
  has_policies: boolean;
}

/** A legend if it has `labels`, and otherwise a ramp with `ticks`. */
export interface ColorScale {
  colors: string[];
  title?: string;
  labels?: string[];
  ticks?: (number | string)[];
}

export interface Background {
  box: number[];
  slice_y: number;
  shape: number[];
  has_gaps: boolean;
  scale?: ColorScale;
  arrows?: { name: string; is_flow: boolean; shape: number[] };
}

export interface Frame {
  time: number;
  progress: [phase: string, fraction: number] | null;
  is_slowed?: boolean;
  restart_count: number;
  membership: string;
  populations: { group: string; color: string; count: number }[];
  trails?: { times: number[]; shape: number[]; selected_slot: number | null };
  color_scale?: ColorScale;
  swimmer: Swimmer | null;
  details: Details | null;
}

export interface Details {
  populations: { description: string; means: Signals; arrival_count: number; lost_count: number }[];
  curves: Curve[];
  result: Result | null;
  is_frozen: boolean;
  notices: string[];
}

export interface Curve {
  title: string;
  x_label: string;
  points: number[][];
  levels: { label: string; color: string; value: number }[];
}

export interface Result {
  groups: string[];
  rows: string[][];
  notes: string[];
  replica_fraction: number | null;
}

export interface Swimmer {
  id: number;
  parent_id: number | null;
  population: number;
  index: number;
  state: number;
  sensed: [quantity: string, binOrValue: string | number][];
  /** A name, or the components of a continuous action. */
  action: string | (string | number)[] | null;
  action_note: string;
  signals: Signals;
  table: Table | { error: string } | null;
  network: Network | null;
}

export interface Network {
  layer_sizes: number[];
  inputs: [name: string, value: number, barLength: number][];
  outputs: Network["inputs"];
  /** The index of the chosen named action; null if actions are continuous. */
  chosen_output: number | null;
}

export interface Table {
  states: [quantity: string, bins: string[]][];
  actions: string[];
  first_state: number;
  state_count: number;
  values: number[][];
}
