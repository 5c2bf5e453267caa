#pragma once

#include <string_view>

namespace attend::cli {

/// It reads the tokens from the page as text, and never writes HTML.
inline constexpr std::string_view page_script = R"js(
"use strict";
const byId = id => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const tokens = [...byId("tokens").children], count = tokens.length;
const names = tokens.map(token => token.textContent.trim());
const special = tokens.map(token => token.classList.contains("special"));
const [layers, heads, kept] = ["layers", "heads", "kept"].map(key => Number(byId("weights").dataset[key]));
const bytes = atob(byId("weights").textContent);
// A map is a layer's mean or one of its heads. A classifier reads the first token of the last layer.
let map = (layers - 1) * (heads + 1), held = 0, query = 0;
const thumbnails = [];

const title = map => `layer ${Math.floor(map / (heads + 1)) + 1}, ` +
                     (map % (heads + 1) ? `head ${map % (heads + 1)}` : "mean of its heads");
const percent = weight => `${(100 * weight).toFixed(1)}%`;
const colour = shade => [26, 86, 184].map(ink => Math.round(255 + (ink - 255) * shade));

function row(map, query) {
  const start = map * (count + (count - 1) * kept) + (query ? count + (query - 1) * kept : 0);
  return Array.from({length: query ? kept : count}, (_, i) => {
    const at = 3 * (start + i);
    const bits = bytes.charCodeAt(at) << 16 | bytes.charCodeAt(at + 1) << 8 | bytes.charCodeAt(at + 2);
    return {key: bits >> 12, weight: ((bits & 4095) / 4095) ** 2};
  });
}

const shaded = entries => entries.filter(({key}) => !(byId("hide").checked && special[key]));

// Where several weights share a pixel, the largest shows.
function paint(canvas, map, most) {
  const size = canvas.width = canvas.height = Math.min(count, most), pixel = i => Math.floor(i * size / count);
  const cells = new Float32Array(size * size);
  let largest = 1e-9;
  for (let query = 0; query < count; ++query) {
    for (const {key, weight} of shaded(row(map, query))) {
      const at = pixel(query) * size + pixel(key);
      largest = Math.max(largest, cells[at] = Math.max(cells[at], weight));
    }
  }
  const image = new ImageData(size, size);
  cells.forEach((weight, at) => image.data.set([...colour((weight / largest) ** 0.6), 255], 4 * at));
  canvas.getContext("2d").putImageData(image, 0, 0);
}

const picture = make("canvas"), labelled = count <= 48, side = 1100, margin = labelled ? 170 : 4;
const cell = (side - margin - 4) / count;

function drawMap() {
  const pen = Object.assign(byId("map"), {width: side, height: side}).getContext("2d"), extent = cell * count;
  pen.imageSmoothingEnabled = false;
  pen.drawImage(picture, margin, margin, extent, extent);
  Object.assign(pen, {strokeStyle: "#dde1e8", lineWidth: 2}).strokeRect(margin, margin, extent, extent);
  pen.strokeStyle = "#e8710a";
  pen.strokeRect(margin, margin + query * cell, extent, cell);
  if (!labelled) return;
  Object.assign(pen, {font: `${Math.min(24, 0.9 * cell)}px system-ui, sans-serif`, textBaseline: "middle"});
  names.forEach((name, i) => {
    const middle = margin + (i + 0.5) * cell;
    Object.assign(pen, {textAlign: "right", fillStyle: i == query ? "#b85400" : "#1c2330"});
    pen.fillText(name, margin - 10, middle, margin - 12);
    pen.setTransform(0, -1, 1, 0, middle, margin - 10);
    Object.assign(pen, {textAlign: "left", fillStyle: "#1c2330"}).fillText(name, 0, 0, margin - 12);
    pen.resetTransform();
  });
}

function showQuery(chosen) {
  const entries = row(map, query = chosen).sort((a, b) => b.weight - a.weight);
  const visible = shaded(entries), largest = visible[0]?.weight || 1;
  tokens.forEach((token, i) => {
    token.style.cssText = token.title = "";
    token.classList.toggle("chosen", i == query);
  });
  for (const {key, weight} of entries) tokens[key].title = percent(weight);
  for (const {key, weight} of visible) {
    tokens[key].style.background = `rgb(${colour(weight / largest)})`;
    if (weight > 0.65 * largest) tokens[key].style.color = "#fff";
  }
  byId("looking").textContent = `Where \u201c${names[query]}\u201d looks in ${title(map)}`;
  byId("largest").replaceChildren(...entries.slice(0, 5).flatMap(({key, weight}) => {
    const bar = make("i");
    bar.append(make("i", {style: `width: ${percent(weight)}`}));
    return [make("span", {textContent: `${names[query]} \u2192 ${names[key]}`}), bar,
            make("span", {textContent: percent(weight)})];
  }));
  drawMap();
}

function showMap(chosen) {
  map = chosen;
  thumbnails.forEach((button, i) => button.classList.toggle("chosen", i == map));
  byId("chosen").textContent = "L" + title(map).slice(1);
  paint(picture, map, 256);
  showQuery(query);
}

function showAll() {
  thumbnails.forEach((button, map) => paint(button.firstChild, map, 40));
  showMap(map);
}

const grid = byId("grid"), label = textContent => make("span", {textContent});
grid.style.gridTemplateColumns = `auto repeat(${heads + 1}, minmax(0, 1fr))`;
grid.append(label("layer"), ...Array.from({length: heads + 1}, (_, head) => label(head || "mean")));
for (let i = 0; i < layers * (heads + 1); ++i) {
  if (i % (heads + 1) == 0) grid.append(label(i / (heads + 1) + 1));
  thumbnails.push(grid.appendChild(make("button", {title: title(i), onclick: () => showMap(i)})));
  thumbnails[i].append(make("canvas"));
}
tokens.forEach((token, i) => {
  token.onmouseenter = token.onfocus = () => showQuery(i);
  token.onclick = () => showQuery(held = i);
});
byId("map").onmousemove = event => {
  const pointed = Math.floor((event.offsetY * side / event.target.clientHeight - margin) / cell);
  if (pointed >= 0 && pointed < count && pointed != query) showQuery(pointed);
};
byId("map").onclick = () => held = query;
byId("map").onmouseleave = byId("tokens").onmouseleave = () => showQuery(held);
byId("hide").onchange = showAll;
showAll();
)js";

}  // namespace attend::cli
