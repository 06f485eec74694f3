// Draws a table's loads: their sizes, and the time between them, each over what is usual.
"use strict";

(async () => {
  const holder = document.getElementById("load-charts");
  const reply = await fetch(holder.dataset.url).catch(() => null);
  if (!reply?.ok) {
    holder.textContent = "The loads could not be read. Reload the page to try again.";
    return;
  }
  const { loads, unit } = await reply.json();
  const times = loads.map((each) => each.time.slice(0, 19));
  const hoursAfter = (time, place) => (place && time ? (new Date(time) - new Date(loads[place - 1].time)) / 3.6e6 : null);
  const figures = {
    sizes: { values: loads.map((each) => each.size), lows: loads.map((each) => each.low), highs: loads.map((each) => each.high), isOdd: (each) => each.had_odd_size, label: `%{y:,.0f} ${unit}` },
    gaps: { values: loads.map((each, place) => hoursAfter(each.time, place)), lows: loads.map(() => 0), highs: loads.map((each, place) => (each.was_late ? null : hoursAfter(each.due_at, place))), isOdd: (each) => each.was_late, label: "%{y:,.1f} hours" },
  };

  charts.withTheme(() => {
    for (const element of holder.querySelectorAll("[data-chart]")) {
      const { values, lows, highs, isOdd, label } = figures[element.dataset.chart];
      const edge = { x: times, mode: "lines", line: { width: 0, shape: "hvh" }, hoverinfo: "skip", connectgaps: true };
      const marker = {
        color: loads.map((each) => charts.colour(isOdd(each) ? "bad" : "accent")),
        symbol: loads.map((each) => (isOdd(each) ? "x" : "circle")),
        size: loads.map((each) => (isOdd(each) ? 10 : 5)),
      };
      charts.draw(
        element,
        [
          { ...edge, y: lows },
          { ...edge, y: highs, fill: "tonexty", fillcolor: charts.colour("line") },
          { x: times, y: values, mode: "markers", marker, hovertemplate: `%{x|%a %-d %b %H:%M}: ${label}<extra></extra>` },
        ],
        { showlegend: false, height: 200, margin: { l: 48, r: 8, t: 8, b: 36 }, xaxis: charts.axis({ type: "date" }), yaxis: charts.axis({ rangemode: "tozero" }) },
      );
    }
  });
})();
