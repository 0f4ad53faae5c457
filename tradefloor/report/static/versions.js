// The map of the days on which two versions differ, and the difference that the address names.

const markets = await load("markets");
const longest = markets.reduce((most, market) => Math.max(most, market.days), 1);
const partings = markets.flatMap((market) =>
  [...Map.groupBy(market.differences, ({ day }) => day)].map(([day, steps]) =>
    ({ market, day, steps, address: `#${new URLSearchParams({ market: market.name, day })}` })));
const chosen = () => Math.max(partings.findIndex(({ address }) => address === location.hash), 0);
const across = (days) => `${(100 * days) / longest}%`;

function mapRow(market, own = []) {
  for (const parting of own) {
    const distance = Math.max(...parting.steps.map((step) => step.distance));
    const label = `${market.name}, day ${parting.day}: distance ${figure(distance, 2)}`;
    const style = `left:${across(parting.day)};width:${across(1)};--strength:${Math.round(22 + 56 * distance)}%`;
    parting.cell = h("a", { href: parting.address, title: label, "aria-label": label, style });
  }
  return [
    h("span.nowrap", {}, market.name),
    h("div.days", {}, h("i", { style: `width:${across(market.days)}` }), own.map(({ cell }) => cell)),
    h("span.note.figure", {}, own.length ? `${count(market.differences.length)} of ${count(market.decisions)}` : "same"),
  ];
}

function dayScale() {
  const every = Math.ceil(longest / 8);
  const marks = range(Math.ceil(longest / every)).map((i) => h("span", { style: `left:${across(i * every + 0.5)}` }, i * every));
  return [h("span.note", {}, "Day"), h("div.days.scale.note", {}, marks), h("span")];
}

/** Lines of text, marking those that the other side lacks. */
function contrasted(lines, others, kind) {
  const shared = new Set(others);
  return h("pre.diff", { tabindex: 0 }, lines.map((line) => h(shared.has(line) ? "span" : `span.${kind}`, {}, line)));
}

function stepView({ market, day }, difference) {
  const isFirst = difference === market.differences[0];
  const side = (title, own, other, kind, index) => {
    const [saw, otherSaw] = [index, 1 - index].map((i) => market.saw[i]?.split("\n"));
    return card(title, null,
      own.orders.length ? contrasted(own.orders, other.orders, kind) : note("No orders."),
      own.error && h("p.alert", {}, own.error),
      own.said && h("p.said", {}, own.said),
      isFirst && saw && fold("What it was shown", () => contrasted(saw, otherSaw ?? saw, kind)));
  };
  return [
    h("div.row", {}, h("h2", {}, `${market.name}, day ${day}, step ${difference.step}`),
      isFirst && h("span.badge", {}, "first difference"), note(`distance ${figure(difference.distance, 2)}`)),
    h("div.pair", {}, side("Old", difference.old, difference.new, "removed", 0), side("New", difference.new, difference.old, "added", 1)),
  ];
}

function show() {
  const parting = partings[chosen()];
  document.querySelector("#map [aria-current]")?.removeAttribute("aria-current");
  parting?.cell.setAttribute("aria-current", "true");
  fill(byId("difference"), parting?.steps.map((difference) => stepView(parting, difference)));
}

const byMarket = Map.groupBy(partings, ({ market }) => market);
fill(byId("map"), h("div.map", { style: `--gap:${longest > 100 ? 0 : 2}px;--days:${longest}` },
  dayScale(), markets.map((market) => mapRow(market, byMarket.get(market)))));
show();
addEventListener("hashchange", show);
addEventListener("keydown", ({ key, altKey, metaKey }) => {
  const next = partings[chosen() + { ArrowLeft: -1, ArrowRight: 1 }[key]];
  if (next && !altKey && !metaKey) location.replace(next.address);
});
