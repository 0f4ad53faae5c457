// Showing the view that the address names. A view loads what it needs, then returns how to draw it.

const VIEWS = { overview, agents, decisions };
let latest = 0;

async function show() {
  const place = address();
  const name = Object.hasOwn(VIEWS, place.view) ? place.view : "overview";
  const turn = ++latest;
  const draw = await VIEWS[name](place);
  if (turn !== latest) return;
  const [focused, isNewView] = [document.activeElement.id, byId(name).hidden];
  for (const view of Object.keys(VIEWS)) {
    const tab = byId(`tab-${view}`);
    byId(view).hidden = view !== name;
    tab.setAttribute("aria-current", view === name);
    tab.href = link(view === "overview" ? { view } : { view, market: place.market, repeat: place.repeat, agent: place.agent });
  }
  draw();
  if (isNewView) scrollTo(0, 0);
  else if (focused) byId(focused)?.focus({ preventScroll: true });
  document.body.dataset.shown = location.hash;
}

for (const mark of document.querySelectorAll("[data-series]")) mark.style.setProperty("--series", styleOf(mark.dataset.series).colour);
addEventListener("hashchange", show);
await show();
