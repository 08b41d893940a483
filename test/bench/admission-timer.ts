// Loaded into a replica before its own code. It times each request from its last byte until the answer is written,
// since the buckets of the operator's histogram are too coarse for a percentile.
import { subscribe } from 'node:diagnostics_channel';
import { writeFileSync } from 'node:fs';

const calls = [];

subscribe('http.server.request.start', ({ request, response }) => {
  const end = response.end.bind(response);
  let startedAt;
  request.once('end', () => (startedAt = performance.now()));
  response.end = (...args) => {
    if (startedAt) calls.push({ url: request.url, ms: performance.now() - startedAt, at: Date.now() });
    return end(...args);
  };
});

process.on('exit', () => writeFileSync(process.env.KEYFERRY_BENCH_CALLS, JSON.stringify(calls)));
