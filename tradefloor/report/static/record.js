// The run's data, and the place in it that the address names. evidence.py says what a sitting holds.

const MOST_SITTINGS_KEPT = 6;
const run = await load("run");
const sittings = new Map();

const styleOf = (name) => (name === run.benchmark ? BENCHMARK_STYLE : seriesStyle(run.colours.indexOf(name)));
const agentName = (name) => [swatch(styleOf(name)), name];
const named = (fields, rows) => rows.map((row) => Object.fromEntries(fields.map((field, i) => [field, row[i]])));

async function readSitting(index) {
  const sitting = { index, ...run.sittings[index], ...(await load(`sitting-${index}`)) };
  sitting.dayName = (day) => sitting.dates?.[day] ?? `Day ${day}`;
  for (const episode of sitting.episodes) {
    episode.fills = named(run.fill_fields, episode.fills);
    for (const decision of episode.decisions) decision.orders = named(run.order_fields, decision.orders ?? []);
    episode.byDay = Map.groupBy(episode.decisions, (decision) => decision.day);
    episode.series = (field, name) => sitting.pool[episode.tape[field][name]];
  }
  // Agents that call models come first: theirs are the decisions that need reading.
  sitting.episodes.sort((a, b) => b.is_recorded - a.is_recorded || run.agents.indexOf(a.agent) - run.agents.indexOf(b.agent));
  return sitting;
}

/** One market and repeat, with every agent's episode on it. */
function openSitting(index) {
  const sitting = sittings.get(index) ?? readSitting(index);
  sittings.delete(index);
  sittings.set(index, sitting);
  if (sittings.size > MOST_SITTINGS_KEPT) sittings.delete(sittings.keys().next().value);
  return sitting;
}

/** The shares of one name that an episode held at the start and at each close. */
function positionCurve(fills, days) {
  const curve = new Array(days + 1).fill(0);
  for (const { day, quantity } of fills) if (day < days) curve[day + 1] += quantity;
  for (let day = 1; day <= days; day++) curve[day] += curve[day - 1];
  return curve;
}

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const placeOf = (index) => ({ market: run.sittings[index].market, repeat: run.sittings[index].repeat || null });
const sittingAt = ({ market, repeat = 0 }) =>
  run.sittings.findIndex((sitting) => sitting.market === market && sitting.repeat === Number(repeat));

const link = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => isPresent(value) && value !== ""))}`;
const go = (place) => (location.hash = link(place));
/** Change part of the address without adding to the browser's history. */
const adjust = (changes) => location.replace(link({ ...address(), ...changes }));

const sittingOptions = () => run.sittings.map((sitting, index) => [index, sitting.title]);
const sittingMenu = (chosen) =>
  run.sittings.length > 1 && menu("market", sittingOptions(), chosen, (index) => adjust({ ...placeOf(index), step: null }));
