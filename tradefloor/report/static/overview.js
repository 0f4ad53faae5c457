// The first screen's chart, and every agent's return on every market. The leaderboard is in the page.

const BENCHMARK_NAME = "buy and hold";

/** Each agent's curve, and buy-and-hold's if it was not entered. */
function equitySeries(curves, benchmark) {
  const series = curves.map(([name, values]) => ({ name, values, ...styleOf(name) }));
  const isDrawn = curves.some(([name]) => name === run.benchmark);
  return isDrawn || !benchmark ? series : [...series, { name: BENCHMARK_NAME, values: benchmark, ...BENCHMARK_STYLE }];
}

async function equityCard(index) {
  const isMean = index < 0;
  const sitting = isMean ? null : await openSitting(index);
  const series = isMean
    ? equitySeries(run.mean.curves, run.mean.benchmark)
    : equitySeries(
      sitting.episodes.filter(({ agent }) => sitting.returns[run.agents.indexOf(agent)] !== null).map(({ agent, card }) => [agent, returnCurve(card.equity_curve)]),
      returnCurve(sitting.benchmark));
  const options = [...(run.mean ? [[-1, run.mean.title]] : []), ...sittingOptions()];
  const choose = (chosen) => adjust(chosen < 0 ? { market: null, repeat: null } : placeOf(chosen));
  return card("Return against buy-and-hold",
    [note("Click a day to read its decisions."), options.length > 1 && menu("curves", options, index, choose)],
    chart({
      label: "Each agent's return since the start",
      series,
      days: Math.max(...series.map((line) => line.values.length)) - 1,
      events: (sitting ?? run.mean).events,
      dayName: sitting?.dayName ?? ((day) => `Day ${day}`),
      format: change,
      height: 250,
      namesLines: true,
      pick: (day) => go({ view: "decisions", ...placeOf(Math.max(index, 0)), day }),
    }));
}

function marketsCard() {
  const largest = run.sittings.flatMap(({ returns }) => returns).reduce((most, value) => Math.max(most, Math.abs(value)), 1e-9);
  const cell = (index) => (value, place) => {
    const href = link({ view: "agents", agent: run.agents[place], ...placeOf(index) });
    const style = `--tone:var(--${value < 0 ? "down" : "up"});--strength:${Math.round((32 * Math.abs(value)) / largest)}%`;
    return h("a.heat", { href, style }, value === null ? "left out" : change(value));
  };
  const rows = run.sittings.map((sitting, index) => [
    h("a.nowrap", { href: link({ view: "decisions", ...placeOf(index) }) }, sitting.title),
    ...sitting.returns.map(cell(index)),
  ]);
  return card("Every episode", note("Each agent's return on each market."),
    h("div.episodes", {}, table(["Market", ...run.agents.map((name) => `#${name}`)], rows)));
}

async function overview(place) {
  const index = sittingAt(place);
  const equity = await equityCard(index < 0 && !run.mean ? 0 : index);
  return () => {
    fill(byId("equity"), equity);
    if (!byId("markets").children.length) fill(byId("markets"), marketsCard());
  };
}
