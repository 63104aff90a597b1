// Three orthogonal slices through a group map. brain/viewer.py describes the encoding.
(async () => {
  "use strict";
  const getElement = (name) => document.getElementById(`viewer-${name}`);
  const content = JSON.parse(getElement("content").textContent);
  const { box, coding, colours, maps } = content;
  const canvases = [...document.querySelectorAll(".views canvas")];
  const fields = [..."xyz"].map(getElement);
  const IN_PLANE = [[1, 2], [0, 2], [0, 1]];
  const MARGIN = 26;
  const scale = 400 / Math.max(...box[1].map((high, axis) => high - box[0][axis]));

  async function decodeVolume({ shape, inverse, data }) {
    const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const values = new Uint8Array(await new Response(stream).arrayBuffer());
    for (let i = 1; i < values.length; i++) values[i] += values[i - 1];
    const index = (row, [x, y, z]) => Math.round(row[0] * x + row[1] * y + row[2] * z + row[3]);
    return (point) => {
      const i = index(inverse[0], point), j = index(inverse[1], point), k = index(inverse[2], point);
      const inside = i >= 0 && j >= 0 && k >= 0 && i < shape[0] && j < shape[1] && k < shape[2];
      return inside ? values[(i * shape[1] + j) * shape[2] + k] : 0;
    };
  }

  const background = await decodeVolume(content.background);
  const atlas = content.atlas && (await decodeVolume(content.atlas.labels));
  let cursor = content.start;
  let current;

  const toInt8 = (byte) => (byte << 24) >> 24;
  const decodeZ = (evidence) => (evidence % coding.analysed) / coding.z;
  const roundToTenth = (mm) => Number(mm.toFixed(1));
  const formatValue = (value) => String(Number(value.toPrecision(2))).replace("-", "−");

  function computeOpacity(evidence, showSubthreshold) {
    const [fadeStart, fadeEnd, maxOpacity] = content.fade;
    if (evidence & coding.marked) return 1;
    return showSubthreshold ? maxOpacity * Math.min(1, Math.max(0, (decodeZ(evidence) - fadeStart) / (fadeEnd - fadeStart))) : 0;
  }

  function renderSlice(axis, width, height) {
    const [horizontal, vertical] = IN_PLANE[axis];
    const image = new ImageData(width, height), pixels = image.data.fill(255);
    const suprathreshold = new Uint8Array(width * height), point = [...cursor];
    const showSubthreshold = getElement("faint").checked, { limit, step } = current.map;
    for (let row = 0, pixel = 0; row < height; row++) {
      point[vertical] = box[1][vertical] - (row + 0.5) / scale;
      for (let column = 0; column < width; column++, pixel++) {
        point[horizontal] = box[0][horizontal] + (column + 0.5) / scale;
        const evidence = current.evidence(point), anatomy = background(point) * coding.grey || 255;
        const grey = evidence & coding.analysed ? anatomy : anatomy + content.uncoveredOpacity * (255 - anatomy);
        const alpha = computeOpacity(evidence, showSubthreshold);
        const level = alpha && Math.floor(128 + (128 * step * toInt8(current.effect(point))) / limit);
        const colour = colours[Math.max(0, Math.min(255, level))];
        suprathreshold[pixel] = evidence & coding.marked;
        const edge = (column && suprathreshold[pixel] !== suprathreshold[pixel - 1]) || (row && suprathreshold[pixel] !== suprathreshold[pixel - width]);
        for (let c = 0; c < 3; c++) pixels[4 * pixel + c] = edge ? 0 : grey + alpha * (colour[c] - grey);
      }
    }
    return image;
  }

  function drawSlice(canvas, axis) {
    const [horizontal, vertical] = IN_PLANE[axis];
    const [width, height] = [horizontal, vertical].map((a) => Math.ceil((box[1][a] - box[0][a]) * scale));
    Object.assign(canvas, { width: width + 2 * MARGIN, height });
    canvas.style.flexGrow = canvas.width;
    canvas.style.flexBasis = `${canvas.width * 0.62}px`;
    const context = canvas.getContext("2d");
    context.putImageData(renderSlice(axis, width, height), MARGIN, 0);
    context.fillStyle = "#009e73";
    context.fillRect(MARGIN + Math.floor((cursor[horizontal] - box[0][horizontal]) * scale), 0, 1, height);
    context.fillRect(MARGIN, Math.floor((box[1][vertical] - cursor[vertical]) * scale), width, 1);
    Object.assign(context, { fillStyle: "#1c2430", font: "18px sans-serif", textAlign: "center" });
    context.fillText(axis ? "L" : "P", MARGIN / 2, height / 2);
    context.fillText(axis ? "R" : "A", canvas.width - MARGIN / 2, height / 2);
  }

  function describeCursor() {
    const evidence = current.evidence(cursor), steps = toInt8(current.effect(cursor));
    const region = atlas && content.atlas.names[atlas(cursor)];
    const position = `(${cursor.map(roundToTenth).join(", ").replaceAll("-", "−")}) mm${region ? `, ${region}` : ""}`;
    if (!(evidence & coding.analysed)) return `${position}: not analysed.`;
    const size = `${Math.abs(steps) === 127 ? "at or beyond" : "about"} ${formatValue(steps * current.map.step)}`;
    const verdict = evidence & coding.marked ? current.map.marked : current.map.unmarked;
    return `${position}: effect ${size} ${current.map.unit}; ${verdict}.`;
  }

  function moveCursor(point) {
    cursor = point.map((mm, axis) => Math.max(box[0][axis], Math.min(box[1][axis], mm)));
    fields.forEach((field, axis) => (field.value = roundToTenth(cursor[axis])));
    canvases.forEach(drawSlice);
    getElement("readout").textContent = describeCursor();
  }

  async function showMap(key, point) {
    const map = maps.find((candidate) => candidate.key === key);
    getElement("map").value = key;
    const [effect, evidence] = await Promise.all([map.effect, map.evidence].map(decodeVolume));
    if (getElement("map").value !== key) return; // Another map was chosen meanwhile.
    current = { map, effect, evidence };
    getElement("low").textContent = formatValue(-map.limit);
    getElement("high").textContent = formatValue(map.limit);
    getElement("unit").textContent = map.unit;
    getElement("test").textContent = map.test;
    moveCursor(point || cursor);
  }

  function listenToCanvas(canvas, axis) {
    const [horizontal, vertical] = IN_PLANE[axis];
    const handlePointer = (event) => {
      if (!(event.buttons & 1)) return;
      const zoom = canvas.width / canvas.clientWidth, next = [...cursor];
      next[horizontal] = Math.round(box[0][horizontal] + (event.offsetX * zoom - MARGIN) / scale);
      next[vertical] = Math.round(box[1][vertical] - (event.offsetY * zoom) / scale);
      moveCursor(next);
    };
    canvas.addEventListener("pointerdown", handlePointer);
    canvas.addEventListener("pointermove", handlePointer);
    canvas.addEventListener("keydown", (event) => {
      const key = {
        ArrowLeft: [horizontal, -1], ArrowRight: [horizontal, 1], ArrowDown: [vertical, -1], ArrowUp: [vertical, 1],
        PageDown: [axis, -1], PageUp: [axis, 1],
      }[event.key];
      if (!key) return;
      event.preventDefault();
      moveCursor(cursor.with(key[0], cursor[key[0]] + key[1] * content.voxel));
    });
  }

  // Reads one coordinate or "x, y, z", with any minus sign or dash; anything else gives [].
  function parseCoordinates(text) {
    const plain = text.replace(/[\p{Dash}\u02d7]\s*/gu, "-");
    for (const pattern of [/-?\d*\.?\d+/g, /-?\d*[.,]?\d+/g]) {
      const numbers = plain.match(pattern) || [];
      if (numbers.length === 1 || numbers.length === 3) return numbers.map((n) => Number(n.replace(",", ".")));
    }
    return [];
  }

  function listenToField(field, axis) {
    field.addEventListener("change", () => {
      const values = parseCoordinates(field.value);
      moveCursor(values.length === 3 ? values : cursor.with(axis, values[0] ?? cursor[axis]));
    });
    field.addEventListener("paste", (event) => {
      const values = parseCoordinates(event.clipboardData.getData("text"));
      if (values.length !== 3) return;
      event.preventDefault();
      moveCursor(values);
    });
    field.addEventListener("keydown", (event) => {
      const step = { ArrowDown: -1, ArrowUp: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      moveCursor(cursor.with(axis, cursor[axis] + step));
    });
  }

  let options;
  for (const map of maps) {
    if (options?.label !== map.contrast) {
      options = getElement("map").appendChild(document.createElement("optgroup"));
      options.label = map.contrast;
    }
    options.append(new Option(map.label, map.key));
  }
  const stops = colours.map((colour) => `rgb(${colour})`);
  getElement("colours").style.background = `linear-gradient(to right, ${stops})`;
  const first = maps.find((map) => map.peak) || maps[0];
  await showMap(first.key, first.peak);

  canvases.forEach(listenToCanvas);
  getElement("map").addEventListener("change", (event) => showMap(event.target.value));
  getElement("faint").addEventListener("change", () => moveCursor(cursor));
  fields.forEach(listenToField);
  document.addEventListener("click", (event) => {
    const jump = event.target.dataset?.jump;
    if (!jump) return;
    const [key, ...point] = JSON.parse(jump);
    showMap(key, point);
  });
})();
