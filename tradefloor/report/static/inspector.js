// The decision inspector: a timeline of the days, and one moment of one day for all agents.

const MOST_MATCHES_LISTED = 100;
const MOST_STEP_BUTTONS = 12;
const TIMELINE_ROW = 17;

const hiddenAgents = new Set();
let search = { key: null, matches: [] };
let moment = null; // what the inspector now shows, for the keys to move from

const matchPlace = ({ index, day, step, agent }) => ({ ...placeOf(index), day, step, agent });

function dayKind(decisions = []) {
  if (decisions.some(problemOf)) return "problem";
  if (decisions.some((decision) => decision.orders.length)) return "traded";
  return decisions.length ? "held" : "idle";
}

function timeline(sitting, chosenDay) {
  const { episodes, days, events } = sitting;
  const top = events.length ? 14 : 3;
  const height = top + episodes.length * TIMELINE_ROW + 3;
  return responsive("div.timeline", height, (width) => {
    const left = 16 + 6.8 * Math.max(...episodes.map(({ agent }) => Math.min(agent.length, 16)));
    const size = (width - left - 2) / days;
    const gap = size > 6 ? 2 : 0;
    const x = (day) => left + day * size;
    const row = ({ agent, byDay }, place) => {
      const y = top + place * TIMELINE_ROW;
      const kinds = Map.groupBy(range(days), (day) => dayKind(byDay.get(day)));
      const cell = (day) => `M${x(day) + gap / 2} ${y + 1}h${Math.max(size - gap, 1)}v${TIMELINE_ROW - 2}H${x(day) + gap / 2}z`;
      const cross = (day) => `M${x(day + 0.5) - 3} ${y + TIMELINE_ROW / 2 - 3}l6 6m0-6l-6 6`;
      return [
        svg("text", { x: 0, y: y + 12.5 }, shortened(agent, 16)),
        ["idle", "held", "traded", "problem"].map((kind) => svg(`path.${kind}`, { d: (kinds.get(kind) ?? []).map(cell).join("") })),
        size > 9 && svg("path.cross", { d: (kinds.get("problem") ?? []).map(cross).join("") }),
      ];
    };
    const pick = (event) => {
      const box = event.currentTarget.getBoundingClientRect();
      const day = Math.floor((event.clientX - box.left - left) / size);
      const episode = episodes[Math.floor((event.clientY - box.top - top) / TIMELINE_ROW)];
      if (day >= 0) adjust({ day, step: episode?.byDay.get(day)?.find(problemOf)?.step, agent: episode?.agent });
    };
    return svg("svg", { width, height, role: "img", "aria-label": "What each agent did on each day", onclick: pick },
      episodes.map(row),
      events.map(({ day, text }) => svg("path.event", { d: `M${x(day + 0.5)} 1l4 4-4 4-4-4z` }, svg("title", {}, text))),
      svg("rect.cursor", { x: x(chosenDay), y: top - 1, width: Math.max(size, 2), height: height - top - 1, rx: 3 }));
  });
}

function matchesCard() {
  const { matches } = search;
  const current = currentMatch();
  const start = Math.max(current - (current % MOST_MATCHES_LISTED), 0);
  const item = (match, place) =>
    h("a", { href: link({ ...address(), ...matchPlace(match) }), "aria-current": start + place === current && "true" },
      h("span", {}, agentName(match.agent)),
      h("span.note", {}, `${run.sittings[match.index].title}, ${match.dayName}`),
      h("span.snippet", {}, marked(match.snippet)));
  const listed = matches.slice(start, start + MOST_MATCHES_LISTED);
  const turn = (label, place) => h("button", { id: `match-${label}`, disabled: !matches[place] && "", onclick: () => adjust(matchPlace(matches[place])) }, label);
  const pages = matches.length > listed.length && [
    note(`${count(start + 1)} to ${count(start + listed.length)} are listed`),
    h("span.spacer"), turn("Earlier", start - MOST_MATCHES_LISTED), turn("Later", start + MOST_MATCHES_LISTED),
  ];
  return card(`${plural(matches.length, "decision")} found`, pages, h("div.matches", {}, listed.map(item)));
}

const currentMatch = () => search.matches.findIndex(({ index, step, agent }) =>
  index === moment.sitting.index && step === moment.step && agent === moment.agent);

function dayHeading({ sitting, day, step, steps, episodes, isAlone, agent: chosen }) {
  const turn = (label, by, symbol) =>
    h("button", { id: `day-${label}`, "aria-label": `The ${label} day`, disabled: !(day + by >= 0 && day + by < sitting.days) && "", onclick: () => moveDay(by) }, symbol);
  const stepButton = (other) =>
    h("button", { id: `step-${other}`, "aria-pressed": String(other === step), onclick: () => adjust({ step: other }) }, other);
  const stepChoice = steps.length > MOST_STEP_BUTTONS
    ? menu("step", steps.map((other) => [other, other]), step, (other) => adjust({ step: other }))
    : steps.map(stepButton);
  const toggle = ({ agent }) => h("button.toggle", {
    id: `show-${run.agents.indexOf(agent)}`, "aria-pressed": String(episodes.some((shown) => shown.agent === agent)), title: "Show or hide this agent",
    onclick: () => {
      if (!hiddenAgents.delete(agent) || agent === chosen) hiddenAgents.add(agent);
      if (agent === chosen) adjust({ agent: null });
      else show();
    },
  }, agentName(agent));
  return [
    h("div.row.day", {},
      turn("previous", -1, "←"), turn("next", 1, "→"), h("h2", {}, sitting.dayName(day)),
      steps.length > 1 && h("span.row.steps", {}, h("span.note", {}, "Step"), stepChoice),
      isAlone
        ? h("button.spacer", { onclick: () => adjust({ only: null }) }, "Show all agents")
        : sitting.episodes.length > 1 && h("span.row.spacer.toggles", {}, sitting.episodes.map(toggle))),
    sitting.events.filter((event) => event.day === day).map((event) => h("p.shock", {}, "◆ Scenario: ", event.text)),
  ];
}

async function decisions(place) {
  const sitting = await openSitting(Math.max(sittingAt(place), 0));
  const key = place.q || place.errors ? JSON.stringify([place.q, place.errors]) : null;
  if (key !== search.key) {
    const isWanted = () => address().q === place.q && address().errors === place.errors;
    const matches = key ? await findDecisions(place.q, Boolean(place.errors), isWanted) : [];
    if (matches) search = { key, matches };
  }
  // A count of errors on the leaderboard names no day, and leads to that agent's first.
  const first = place.errors && !place.day && search.matches.find(({ agent }) => agent === place.agent);
  if (first) return () => adjust(matchPlace(first));
  const day = Math.max(0, Math.min(Math.trunc(place.day) || 0, sitting.days - 1));
  const isAlone = Boolean(place.only) && run.agents.includes(place.agent);
  const episodes = sitting.episodes.filter(({ agent }) => agent === place.agent || !(isAlone || hiddenAgents.has(agent)));
  const stepsOf = (some) => [...new Set(some.flatMap(({ byDay }) => (byDay.get(day) ?? []).map(({ step }) => step)))].sort((a, b) => a - b);
  const steps = stepsOf(episodes);
  const step = steps.find((other) => String(other) === place.step) ?? stepsOf(episodes.filter(({ agent }) => agent === place.agent))[0] ?? steps[0];

  return () => {
    moment = { sitting, day, step, steps, episodes, isAlone, agent: place.agent };
    if (document.activeElement !== byId("search")) byId("search").value = place.q ?? "";
    byId("errors").setAttribute("aria-pressed", Boolean(place.errors));
    fill(byId("market-choice"), sittingMenu(sitting.index));
    fill(byId("timeline"), timeline(sitting, day));
    const listScroll = document.querySelector(".matches")?.scrollTop ?? 0;
    fill(byId("matches"), key && matchesCard()).hidden = !key;
    fill(byId("day"), dayHeading(moment));
    fill(byId("columns"), episodes.map((episode) => decisionColumn(sitting, episode, day, step, episode.agent === place.agent)));
    document.querySelector(".matches")?.scrollTo(0, listScroll);
    reveal(document.querySelector(".matches [aria-current]"));
    reveal(document.querySelector(".decision[aria-current]"));
  };
}

/** Scroll an element's parent, and not the page, until the element is in it. */
function reveal(element) {
  if (!element) return;
  const [own, parent] = [element, element.parentElement].map((node) => node.getBoundingClientRect());
  const beyond = (start, end) => Math.min(own[start] - parent[start], 0) || Math.max(own[end] - parent[end], 0);
  element.parentElement.scrollLeft += beyond("left", "right");
  element.parentElement.scrollTop += beyond("top", "bottom");
}

function moveDay(by) {
  const day = moment.day + by;
  if (day >= 0 && day < moment.sitting.days) adjust({ day: (moment.day = day), step: null });
}

function moveStep(by) {
  const step = moment.steps[moment.steps.indexOf(moment.step) + by];
  if (step !== undefined) adjust({ step });
}

function moveMarket(by) {
  const index = moment.sitting.index + by;
  if (run.sittings[index]) adjust({ ...placeOf(index), step: null });
}

function moveMatch(by) {
  const { matches } = search;
  const current = currentMatch();
  if (matches.length) adjust(matchPlace(matches.at(current < 0 ? Math.min(by, 0) : (current + by) % matches.length)));
}

const toggleErrors = () => adjust({ errors: address().errors ? null : 1 });

const KEYS = {
  ArrowLeft: () => moveDay(-1), ArrowRight: () => moveDay(1),
  ",": () => moveStep(-1), ".": () => moveStep(1),
  "[": () => moveMarket(-1), "]": () => moveMarket(1),
  p: () => moveMatch(-1), n: () => moveMatch(1),
  e: toggleErrors,
  "/": () => byId("search").select(),
};

addEventListener("keydown", (event) => {
  const isBusy = event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (byId("decisions").hidden || isBusy || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});

byId("errors").addEventListener("click", toggleErrors);
byId("search").addEventListener("input", (event) => adjust({ q: event.target.value }));
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") moveMatch(1);
  if (event.key === "Enter" || event.key === "Escape") event.target.blur();
});
