import { readFileSync } from 'node:fs';
import { waitFor } from '../wait.ts';

const EPOLL_PWAIT = { x64: 281, arm64: 22 }[process.arch];

/**
 * Stops a Node process while it waits for events. SIGCONT wakes it.
 * Node sends HTTP/2 requests at the end of a turn of its loop. Stopped within a turn, a leader would wake up with
 * writes that it made in time, and no observer could tell those from writes that it made too late.
 */
export async function freezeWhenIdle(pid) {
  const read = (file) => readFileSync(`/proc/${pid}/${file}`, 'utf8');
  await waitFor(`process ${pid} to be idle`, async () => {
    let isIdle = false;
    process.kill(pid, 'SIGSTOP');
    try {
      await waitFor(`process ${pid} to stop`, () => /^State:\tT/m.test(read('status')), { interval: 5 });
      // With work left for this turn, it polls with a timeout of 0.
      const [call, _epoll, _events, _count, timeout] = read('syscall').split(' ').map(Number);
      isIdle = call === EPOLL_PWAIT && timeout !== 0;
      return isIdle;
    } finally {
      if (!isIdle) process.kill(pid, 'SIGCONT');
    }
  });
}
