import { median } from '../bench/measure.ts';

/** By how much a run's second half may pass its first. A leak of one per operation would exceed it. */
const HALVES_LEEWAY = { MiB: 16, sockets: 6, timers: 30 };
/** By how much one process may rise, from its first period after the warm-up to its last. */
const TREND_LEEWAY = { MiB: 8, sockets: 4, timers: 10 };
/** Of a run with no restarts. */
const PERIODS = { all: 8, warmUp: 2, fewest: 3 };
const FEWEST_SAMPLES = 10;

/** Whether the replicas use ever more memory, sockets or timers. */
export class Growth {
  /** Set during the heavy faults, when more is in use for a good reason, or another release runs. */
  isPaused = false;
  #samples = [];

  /** `{ replica, id, isLeader, time, MiB, sockets, timers }`, where `id` is the container's. */
  add(sample) {
    this.#samples.push({ ...sample, isJudged: !this.isPaused });
  }

  /** Returns `{ text, isProblem }` for each thing that was measured. */
  judge({ hasRestarts }) {
    const samples = this.#samples.filter(({ isJudged }) => isJudged);
    const processes = new Set(this.#samples.map(({ id }) => id)).size;
    return [
      { text: `${processes} processes ran`, isProblem: !hasRestarts && processes !== 2 },
      { text: `the largest held ${peakOf(this.#samples, 'MiB')} MiB`, isProblem: false },
      ...(hasRestarts ? compareHalves(samples) : findTrends(samples)),
    ];
  }
}

const peakOf = (samples, unit) => Math.round(Math.max(0, ...samples.map((sample) => sample[unit])));

/** Processes that live for minutes have no trend, so this takes them all together. */
function compareHalves(samples) {
  const middle = samples.length / 2;
  const halves = [samples.slice(0, middle), samples.slice(middle)];
  return Object.entries(HALVES_LEEWAY).map(([unit, leeway]) => {
    // Each request holds a timer and may hold a socket, so their peaks show only which half had the larger burst.
    const [level, levelOf] = unit === 'MiB' ? ['peak', peakOf] : ['median', medianOf];
    const [early, late] = halves.map((half) => levelOf(half, unit));
    const text = `the ${level} went from ${early} to ${late} ${unit}`;
    return { text, isProblem: !(early > 0 && late <= early + leeway) };
  });
}

/** The leader's or the follower's, whichever is higher. */
function medianOf(samples, unit) {
  const roles = [...Map.groupBy(samples, ({ isLeader }) => Boolean(isLeader)).values()];
  return Math.max(0, ...roles.map((own) => median(own.map((sample) => sample[unit]))));
}

/** For each process in each role, since a leader has more to hold than a follower. */
function findTrends(samples) {
  const [start, end] = [samples.at(0)?.time, samples.at(-1)?.time];
  const periodOf = ({ time }) => Math.floor(((time - start) / (end - start + 1)) * PERIODS.all);
  const warm = samples.filter((sample) => periodOf(sample) >= PERIODS.warmUp);
  const byRole = Map.groupBy(warm, ({ replica, isLeader }) => `${replica} as ${isLeader ? 'leader' : 'follower'}`);
  const series = [...byRole]
    .map(([who, own]) => ({
      who,
      periods: [...Map.groupBy(own, periodOf)].filter(([, some]) => some.length >= FEWEST_SAMPLES),
    }))
    .filter(({ periods }) => periods.length >= PERIODS.fewest);
  if (series.length < 2) return [{ text: 'there are too few samples for a trend', isProblem: true }];

  return series.flatMap(({ who, periods }) =>
    Object.entries(TREND_LEEWAY).map(([unit, leeway]) => {
      const points = periods.map(([x, some]) => ({ x, y: median(some.map((sample) => sample[unit])) }));
      const rise = riseOf(points);
      const medians = points.map(({ y }) => Math.round(y)).join(' ');
      return { text: `${who} rose by ${rise.toFixed(1)} ${unit}: ${medians}`, isProblem: !(rise <= leeway) };
    }),
  );
}

/** Along the median of the slopes between all pairs (Theil and Sen), which one odd period does not tilt. */
function riseOf(points) {
  const slopes = points.flatMap((a, index) => points.slice(index + 1).map((b) => (b.y - a.y) / (b.x - a.x)));
  return median(slopes) * (points.at(-1).x - points[0].x);
}
