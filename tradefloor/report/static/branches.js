// Each agent's return and exposure in the two branches.

const { labels, days, events, agents } = await load("branches");

function branchChart(heading, curves, format) {
  // The control is dashed and on top, so that both lines show where they coincide.
  const series = curves.map((values, side) => ({ name: labels[side], values, ...seriesStyle(side), dash: side ? null : "5 4" }));
  return card(heading, null, chart({ label: heading, series, days, events, format, height: 240, dayName: (day) => `Day ${day}` }));
}

fill(byId("charts"), agents.map(({ name, equity, exposure }) => h("div.pair", {},
  branchChart(`Return of ${name}`, equity.map(returnCurve), change),
  branchChart(`Gross exposure of ${name}`, exposure, dollars))));
