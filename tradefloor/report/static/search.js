// Finding decisions, in every market of the run, by their text or by their having gone wrong.

const SNIPPET_MARGIN = 60;

const searchPattern = (query) => (query ? new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : null);
const problemOf = (decision) => decision.failure ?? decision.error ?? decision.orders.find((order) => order.reason)?.reason;

/** The words around the first match in any text inside `value`. */
function snippetIn(value, pattern) {
  if (typeof value === "string") {
    const start = value.search(pattern);
    if (start < 0) return null;
    return (start > SNIPPET_MARGIN ? "…" : "") + value.slice(Math.max(start - SNIPPET_MARGIN, 0), start + 4 * SNIPPET_MARGIN);
  }
  for (const inner of typeof value === "object" && value !== null ? Object.values(value) : []) {
    const snippet = snippetIn(inner, pattern);
    if (snippet) return snippet;
  }
  return null;
}

/** What a search reads of a decision, the most telling parts first. */
function searchable({ failure, error, rationale, answer, orders, tools, shown, calls = [] }, pool) {
  const requests = calls.map((call) => [call.instructions, ...call.conversation].map((place) => pool[place]));
  return [failure, error, rationale, orders, answer, tools, calls.map((call) => call.response), shown, requests];
}

/** Every matching decision, in order of market and time. Null if `isWanted` turns false meanwhile. */
async function findDecisions(query, onlyProblems, isWanted) {
  const pattern = searchPattern(query);
  const matches = [];
  for (const [index, { problems }] of run.sittings.entries()) {
    if (onlyProblems && !problems) continue;
    const sitting = await openSitting(index);
    if (!isWanted()) return null;
    const found = sitting.episodes.flatMap(({ agent, decisions }) => decisions.flatMap((decision) => {
      const problem = problemOf(decision);
      if (onlyProblems && !problem) return [];
      const snippet = pattern ? snippetIn(searchable(decision, sitting.pool), pattern) : problem;
      const { day, step } = decision;
      return snippet ? [{ index, agent, day, step, snippet, dayName: sitting.dayName(day) }] : [];
    }));
    matches.push(found.sort((a, b) => a.step - b.step));
  }
  return matches.flat();
}
