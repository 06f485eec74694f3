// Draws the coverage trend in the page's own colours.
"use strict";

(() => {
  const chart = document.getElementById("trend");
  const points = JSON.parse(document.getElementById("trend-data").textContent);
  const day = 24 * 3600 * 1000;

  function colour(token) {
    chart.style.color = `var(--${token})`;
    return getComputedStyle(chart).color;
  }

  function line(name, key, token, dash) {
    return {
      name,
      x: points.map((point) => point.day),
      y: points.map((point) => (100 * point[key]) / point.tables),
      text: points.map((point) => `${point[key].toLocaleString()} of ${point.tables.toLocaleString()}`),
      hovertemplate: "%{y:.1f}% (%{text})",
      mode: points.length > 40 ? "lines" : "lines+markers",
      cliponaxis: false,
      line: { shape: "hv", width: 2, color: colour(token), dash },
    };
  }

  function draw() {
    const last = Date.parse(points.at(-1).day);
    const first = Math.min(Date.parse(points[0].day), last - 14 * day);
    const axis = { gridcolor: colour("line"), fixedrange: true, zeroline: false };
    const layout = {
      margin: { t: 8, r: 16, b: 28, l: 44 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: getComputedStyle(chart).fontFamily, color: colour("ink-soft") },
      hovermode: "x unified",
      hoverlabel: { bgcolor: colour("surface"), bordercolor: colour("line-strong"), font: { color: colour("ink") } },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
      xaxis: { ...axis, type: "date", range: [first - day / 2, last + day / 2], tickformat: "%-d %b", showgrid: false },
      yaxis: { ...axis, range: [-3, 103], ticksuffix: "%" },
    };
    const lines = [line("Owned", "owned", "accent", "solid"), line("Described", "described", "warn", "dot")];
    Plotly.react(chart, lines, layout, { displayModeBar: false, responsive: true });
  }

  draw();
  new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
})();
