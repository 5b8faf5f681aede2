// Turns the API's running counts into rates and latencies over the recent past.

const keptSeconds = 300;
/** After a longer silence, an average across it would not describe the present. */
const longestGapSeconds = 15;
/** Each point of a trend averages this many samples, or light traffic would draw only noise. */
const smoothing = 5;

const nothing = { requests: 0, statuses: {}, reasons: {}, buckets: [] };

export class History {
  #samples = [];

  add(status, traffic) {
    const sample = {
      at: traffic.uptimeSeconds,
      status,
      bounds: traffic.boundsSeconds,
      all: traffic.all,
      routes: new Map(traffic.routes.map((route) => [route.route, route])),
      listsAll: traffic.routes.length >= traffic.total,
    };
    const last = this.#samples.at(-1);
    const follows = last?.status.pid === status.pid && sample.at > last.at &&
      sample.at - last.at <= longestGapSeconds && sample.all.requests >= last.all.requests;
    this.#samples = follows ? this.#samples.filter((s) => sample.at - s.at <= keptSeconds) : [];
    this.#samples.push(sample);
  }

  /** The last so many seconds, or as many as have been seen. */
  recent(seconds) {
    const now = this.#samples.at(-1).at;
    return new Period(this.#samples.filter((s) => now - s.at <= seconds));
  }
}

class Period {
  #samples;

  constructor(samples) {
    this.#samples = samples;
    this.seconds = samples.at(-1).at - samples[0].at;
  }

  #x(sample) {
    return this.seconds ? (sample.at - this.#samples[0].at) / this.seconds : 1;
  }

  /** What a route served in the period; with no route, what all did. */
  traffic(route) {
    const last = this.#samples.at(-1);
    // A route that has just entered the list is measured from there.
    const first = this.#samples.find((s) => between(s, last, route));
    return between(first, last, route) ?? new Served(nothing, nothing, NaN, []);
  }

  /** Points for a sparkline of a figure of the traffic. */
  trend(figure, route) {
    return this.#samples.slice(1).map((sample, i) => {
      const served = between(this.#samples[Math.max(0, i + 1 - smoothing)], sample, route);
      return [this.#x(sample), served ? figure(served) : NaN];
    });
  }

  /** Points for a sparkline of a figure of the status. */
  gauge(figure) {
    return this.#samples.map((sample) => [this.#x(sample), figure(sample.status)]);
  }
}

/** Returns null if the two samples cannot be compared. */
function between(first, last, route) {
  const counts = (s) => (route === undefined ? s.all : s.routes.get(route) ?? (s.listsAll ? nothing : null));
  if (!first || first === last) return null;
  const before = counts(first), after = counts(last);
  if (!before || !after || after.requests < before.requests) return null;
  return new Served(before, after, last.at - first.at, last.bounds);
}

/** The requests that ended between two readings. */
class Served {
  constructor(before, after, seconds, bounds) {
    Object.assign(this, { before, after, bounds });
    this.requests = after.requests - before.requests;
    this.rate = this.requests / seconds;
  }

  #grown(kind, key) {
    return Math.max(0, (this.after[kind][key] ?? 0) - (this.before[kind][key] ?? 0));
  }

  /** The share of a class of statuses, such as "5xx". */
  share(statuses) {
    return this.#grown("statuses", statuses) / this.requests;
  }

  /** [reason, count] for every end but "complete", the commonest first. */
  troubles() {
    return Object.keys(this.after.reasons)
      .map((reason) => [reason, this.#grown("reasons", reason)])
      .filter(([reason, n]) => n > 0 && reason !== "complete")
      .sort((a, b) => b[1] - a[1]);
  }

  /** Interpolates within a bucket, as Prometheus does. The outer two give only their bound. */
  quantile(q) {
    const buckets = this.after.buckets.map((_, i) => this.#grown("buckets", i));
    let rank = q * buckets.reduce((sum, n) => sum + n, 0);
    if (rank === 0) return null;
    for (const [i, bound] of this.bounds.entries()) {
      if (rank <= buckets[i]) {
        if (i === 0) return { sign: "≤", seconds: bound };
        return { sign: "", seconds: bound - (bound - this.bounds[i - 1]) * (1 - rank / buckets[i]) };
      }
      rank -= buckets[i];
    }
    return { sign: ">", seconds: this.bounds.at(-1) };
  }
}
