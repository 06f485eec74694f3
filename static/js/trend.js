// Draws the coverage trend in the page's own colours.
"use strict";

(() => {
  const chart = document.getElementById("trend");
  const points = JSON.parse(document.getElementById("trend-data").textContent);
  const day = 24 * 3600 * 1000;

  function line(name, key, token, dash) {
    return {
      name,
      x: points.map((point) => point.day),
      y: points.map((point) => (100 * point[key]) / point.tables),
      text: points.map((point) => `${point[key].toLocaleString()} of ${point.tables.toLocaleString()}`),
      hovertemplate: "%{y:.1f}% (%{text})",
      mode: points.length > 40 ? "lines" : "lines+markers",
      cliponaxis: false,
      line: { shape: "hv", width: 2, color: charts.colour(token), dash },
    };
  }

  function draw() {
    const last = Date.parse(points.at(-1).day);
    const first = Math.min(Date.parse(points[0].day), last - 14 * day);
    const lines = [line("Owned", "owned", "accent", "solid"), line("Described", "described", "warn", "dot")];
    charts.draw(chart, lines, {
      margin: { t: 8, r: 16, b: 28, l: 44 },
      hovermode: "x unified",
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
      xaxis: charts.axis({ type: "date", range: [first - day / 2, last + day / 2], tickformat: "%-d %b", showgrid: false }),
      yaxis: charts.axis({ range: [-3, 103], ticksuffix: "%" }),
    });
  }

  charts.withTheme(draw);
})();
