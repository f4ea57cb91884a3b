// The module that Emscripten writes, as far as worker.js uses it.
export default function load(): Promise<{
  ccall(name: string, result: 'number', types: string[], values: unknown[]): number;
  HEAPF64: Float64Array;
}>;
