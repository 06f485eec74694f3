// Scores by day in the reader's time zone: a line for one table, a heat map for many, and each rule's ratio.
"use strict";

(async () => {
  const holder = document.getElementById("charts");
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const load = (tz) => fetch(`${holder.dataset.url}&tz=${encodeURIComponent(tz)}`).catch(() => ({}));
  let reply = await load(zone);
  const isOwnZone = reply.ok;
  if (reply.status === 400) reply = await load("UTC");
  if (!reply.ok) {
    holder.textContent = "The charts could not be loaded. Reload the page to try again.";
    return;
  }
  const { days, tables, rules } = await reply.json();
  const colour = (token) => charts.colour(token);
  const halfADay = 12 * 3600 * 1000;
  // Plotly reads a few tags in any text.
  const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

  function add(parent, tag, className, text = "") {
    return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
  }

  function frame(parent, className, label) {
    return Object.assign(add(parent, "div", className), { role: "img", ariaLabel: label });
  }

  function dayAxis(more) {
    const range = [Date.parse(days[0]) - halfADay, Date.parse(days.at(-1)) + halfADay];
    return charts.axis({ type: "date", range, tickformat: "%-d %b", showgrid: false, nticks: 6, ...more });
  }

  function line(values, token, hovertemplate) {
    const marker = { size: days.length > 45 ? 3 : 6 };
    return { x: days, y: values, mode: "lines+markers", marker, line: { width: 2, color: colour(token) }, cliponaxis: false, hovertemplate };
  }

  function crosses(places, y, more) {
    const marker = { symbol: "x-thin", size: 8, line: { width: 2, color: colour("warn") } };
    return { x: places.map((place) => days[place]), y, mode: "markers", marker, cliponaxis: false, hovertemplate: "%{x}: could not run<extra></extra>", ...more };
  }

  function drawScore(element) {
    const [{ scores, broken }] = tables;
    const score = line(scores, "ink-soft", "%{x}: %{y}<extra></extra>");
    score.marker.color = scores.map((each) => colour(each === 100 ? "good" : "bad"));
    const layout = { margin: { t: 8, r: 12, b: 28, l: 36 }, showlegend: false, xaxis: dayAxis(), yaxis: charts.axis({ range: [-4, 104] }) };
    charts.draw(element, [score, crosses(broken, broken.map(() => 0))], layout);
  }

  function drawHeatMap(element) {
    const most = element.clientWidth < 600 ? 15 : 44;
    const short = (name) => (most < 20 ? name.split(".").at(-1) : name);
    const labels = tables.map(({ table }) => short(table)).map((name) => plain(name.length > most ? `…${name.slice(1 - most)}` : name));
    const gap = days.length > 90 ? 0 : 2;
    // Only 100 is green: any other score means that a rule failed.
    const colorscale = [[0, colour("bad")], [0.9999, colour("failing")], [0.99991, colour("passing")], [1, colour("passing")]];
    const map = { type: "heatmap", x: days, y: tables.map((_, row) => row), z: tables.map((each) => each.scores), zmin: 0, zmax: 100, colorscale, showscale: false, xgap: gap, ygap: 2, hoverongaps: false };
    map.text = tables.map(({ table }) => Array(days.length).fill(plain(table)));
    map.hovertemplate = "%{text}<br>%{x}: %{z}<extra></extra>";
    const broken = crosses(tables.flatMap((each) => each.broken), tables.flatMap((each, row) => each.broken.map(() => row)));
    const yaxis = charts.axis({ tickvals: map.y, ticktext: labels, range: [tables.length - 0.5, -0.5], automargin: true, showgrid: false, ticklabelstandoff: 6 });
    charts.draw(element, [map, broken], { margin: { t: 4, r: 8, b: 28, l: 8 }, showlegend: false, xaxis: dayAxis(), yaxis });
  }

  function drawRule(element, rule) {
    const [ratios, thresholds] = [rule.ratios, rule.thresholds].map((values) => values.map((each) => (each === null ? null : 100 * each)));
    const own = line(ratios, rule.slide ? "warn" : "ink-soft", "%{x}: %{y:.5~f}% pass<extra></extra>");
    own.marker.color = ratios.map((each, day) => colour(each < thresholds[day] ? "bad" : rule.slide ? "warn" : "ink-soft"));
    const needed = { x: days, y: thresholds, mode: "lines", connectgaps: true, line: { shape: "hv", dash: "dash", width: 1.5, color: colour("bad") }, hovertemplate: "%{y:.5~f}% needed<extra></extra>" };
    const lowest = Math.min(...[...ratios, ...thresholds].filter((each) => each !== null));
    const room = Math.max(100 - lowest, lowest === 100 ? 1 : 0) * 0.12;
    const yaxis = charts.axis({ range: [lowest - room - (lowest === 100), 100 + room], ticksuffix: "%", nticks: 4, automargin: true });
    charts.draw(element, [needed, own], { margin: { t: 4, r: 12, b: 24, l: 8 }, showlegend: false, xaxis: dayAxis({ nticks: 4 }), yaxis });
  }

  holder.replaceChildren();
  const drawings = [];
  if (tables.length === 1) {
    const element = frame(holder, "chart low", `The score of ${tables[0].table} by day`);
    drawings.push(() => drawScore(element));
  } else if (tables.length) {
    const element = frame(holder, "heat-map", `The scores of ${tables.length} tables by day`);
    element.style.height = `${tables.length * 24 + 36}px`;
    drawings.push(() => drawHeatMap(element));
  }
  const note = `Each day's lowest score, in ${isOwnZone ? zone : "UTC"}. A score counts rules. Green is 100, a gap means that no rows were checked, and × that a run broke.`;
  add(holder, "p", "small soft", note);
  if (rules.length) add(holder, "h3", "eyebrow", "Rows that pass, against the dashed threshold");
  const grid = rules.length && add(holder, "div", "rule-charts");
  for (const rule of rules) {
    const cell = add(grid, "div", "");
    add(cell, "p", "small", rule.title).append(...(rule.slide ? [" ", add(cell, "span", "badge warn", "Sliding")] : []));
    const element = frame(cell, "chart small-chart", `The share of rows that pass ${rule.title}, by day`);
    drawings.push(() => drawRule(element, rule));
  }
  charts.withTheme(() => drawings.forEach((draw) => draw()));
})();
