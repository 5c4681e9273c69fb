// Requests to Python. At most two are pending, so the page can never flood the server.

/** @import { Buffers, Command, Reply, WidgetModel } from "./messages.js" */

const REQUEST_TIMEOUT_MS = 60_000; // after this, a request counts as lost with its connection
const MAX_PIPELINED_ROUND_TRIP_MS = 150; // a slower second request would delay commands
const CHUNK_BYTES = 4_000_000; // below the websocket message limits of Uvicorn and Jupyter
const UNMERGEABLE_COMMANDS = ["step", "upload_chunk"];

export class Connection {
  /** @type {Command[]} */
  commands = [];
  /** @type {{ id: string, startTime: number }[]} The requests without a reply, oldest first. */
  pending = [];
  lastRoundTripMs = Infinity;
  idPrefix = `${Math.random()}-`;
  requestCount = 0;

  /**
   * @param {WidgetModel} model
   * @param {(reply: Reply, buffers: Buffers) => void} onReply
   */
  constructor(model, onReply) {
    this.model = model;
    /** @type {(reply: Reply, views?: DataView<ArrayBuffer>[]) => void} */
    this.listener = (reply, views = []) => {
      if (!reply.id.startsWith(this.idPrefix)) return; // it is for another view of the same widget
      // A reply after the timeout is used too, because Python does not send a field or ids twice.
      const index = this.pending.findIndex(({ id }) => id === reply.id);
      this.lastRoundTripMs = index < 0 ? Infinity : performance.now() - this.pending[index].startTime;
      this.pending.splice(0, index + 1);
      const buffers = views.map(({ buffer, byteOffset, byteLength }) =>
        byteLength === buffer.byteLength ? buffer : buffer.slice(byteOffset, byteOffset + byteLength),
      );
      onReply(reply, Object.fromEntries(reply.array_names.map((name, index) => [name, buffers[index]])));
    };
    model.on("msg:custom", this.listener);
  }

  dispose() {
    this.model.off("msg:custom", this.listener);
  }

  /** The milliseconds for which the oldest request has been pending; 0 if none is. */
  get waitTime() {
    return this.pending.length ? performance.now() - this.pending[0].startTime : 0;
  }

  get isReady() {
    return !this.pending.length || this.waitTime > REQUEST_TIMEOUT_MS;
  }

  /** Whether a request may be sent before the last reply arrives, so that Python need not wait for it. */
  get canPipeline() {
    return this.isReady || (this.pending.length < 2 && this.lastRoundTripMs < MAX_PIPELINED_ROUND_TRIP_MS);
  }

  /**
   * Queue a command. It replaces the last one if both set the same thing.
   * @param {Command} command
   */
  enqueue(command) {
    const last = this.commands.at(-1);
    const isRepeated = last?.command === command.command && last.name === command.name;
    if (isRepeated && !UNMERGEABLE_COMMANDS.includes(command.command)) this.commands.pop();
    this.commands.push(command);
  }

  /**
   * Queue the contents of `files`, followed by the command that uses them.
   * @param {File[]} files
   * @param {Command} command
   */
  async enqueueUpload(files, command) {
    /** @type {Command[]} */
    const chunks = [];
    for (const file of files) {
      for (let start = 0; start === 0 || start < file.size; start += CHUNK_BYTES) {
        const buffer = await file.slice(start, start + CHUNK_BYTES).arrayBuffer();
        chunks.push({ command: "upload_chunk", file_name: file.name, is_first: !chunks.length, buffer });
      }
    }
    this.commands.push(...chunks, command);
  }

  /**
   * Send the queued commands, as far as their buffers fit in one message.
   * @param {object} fields The other fields of the request.
   */
  sendRequest(fields) {
    let byteCount = 0;
    const end = this.commands.findIndex(({ buffer }) => {
      byteCount += buffer?.byteLength ?? 0;
      return byteCount > CHUNK_BYTES;
    });
    const batch = this.commands.splice(0, end < 0 ? Infinity : end);
    const commands = batch.map(({ buffer: _, ...command }) => command);
    const id = `${this.idPrefix}${++this.requestCount}`;
    if (this.isReady) this.pending = []; // any that remain have timed out
    this.pending.push({ id, startTime: performance.now() });
    const buffers = batch.flatMap(({ buffer }) => buffer ?? []);
    this.model.send({ ...fields, id, commands }, undefined, buffers);
  }
}
