// One A4 page for each `Summary` of report/summary.py.
#let content = json(bytes(sys.inputs.content))
#let (ink, muted, rule, blue, amber, red, green) = (
  "#1c232b", "#56616d", "#c3cad1", "#2f6690", "#d98e04", "#9b1c1c", "#1e5c40",
).map(rgb)
#let least-zoom = 0.65

#set document(title: content.pages.map(one => one.title).join(", "), keywords: (content.mark,), date: none)
#set page(paper: "a4", margin: (x: 14mm, y: 12mm))
#set text(font: "DejaVu Sans", size: 8.8pt, fill: ink)
#set par(leading: 0.55em, spacing: 0.75em)
#set block(spacing: 3mm)
#show heading.where(level: 2): set text(size: 8.8pt, fill: blue)
#show heading.where(level: 2): set block(above: 4mm, below: 2mm)
// Text without a space, such as a long path, would run off the page.
#show regex("[!-~\\p{Latin}\\p{Greek}\\p{Cyrillic}]{28,}"): long => long.text.clusters().map(box).join()
// A number stays on one line with its unit.
#show regex("\\b(\\d{1,3} × )?[\\d.]{1,6} m[mL]\\b"): box

#let small(body) = text(size: 7.6pt, fill: muted, body)
#let drawing(svg, width: 100%) = image(bytes(svg), format: "svg", width: width)
#let bar(colour, fill, body) = block(
  width: 100%, inset: (x: 3mm, y: 2.4mm), fill: fill, stroke: (left: 1.2mm + colour), body,
)

#let value(row) = text(weight: "bold", fill: if row.entered { green } else { ink }, row.text)
#let reasons(row) = par(leading: 0.4em, small(row.reasons.join(linebreak())))
#let table-of(columns, cells) = grid(columns: columns, column-gutter: 4mm, row-gutter: 2.2mm, ..cells.flatten())

#let note-line(line) = {
  let is-right-to-left = line.contains(regex("^\\P{L}*[\\p{Arabic}\\p{Hebrew}]"))
  set text(dir: if is-right-to-left { rtl } else { ltr })
  block(width: 100%, below: 0.55em, above: 0.55em, align(start, line))
}

// `zoom` is the share of the page's width that the planes take.
#let summary(one, zoom) = {
  grid(
    columns: (1fr, 54mm), column-gutter: 4mm, align: (left + horizon, right + horizon),
    heading(text(size: if one.title.clusters().len() > 32 { 10.5pt } else { 15pt }, one.title)),
    text(size: 8pt, weight: "bold", fill: red, content.disclaimer),
  )
  if one.details.len() > 0 { block((strong(one.details.first()), ..one.details.slice(1)).map(box).join(h(3mm) + " ")) }
  if one.answer != none {
    let entered = one.answer.entered
    bar(if entered { green } else { blue }, if entered { green } else { rgb("#eef2f6") }, {
      set text(fill: if entered { white } else { ink })
      if one.answer.basis != "" { block(below: 2.2mm, text(size: 7.6pt, one.answer.basis)) }
      block(spacing: 2.2mm, text(size: 13pt, weight: "bold", one.answer.headline))
      if one.answer.runner_up != "" { one.answer.runner_up }
    })
  }
  if one.flags.len() > 0 { bar(amber, rgb("#fff6e0"), one.flags.map(par).join()) }
  if one.planes != "" {
    let planes = align(center, drawing(one.planes, width: zoom * 100%))
    block(below: 1.8mm, width: 100%, inset: (y: 0.5mm), fill: black, planes)
    one.legend.map(((title, colour)) => [#box(square(size: 2.2mm, fill: rgb(colour))) #small(title)]).join(h(4mm))
  }
  if one.volumes.len() > 0 {
    let cell((title, volume)) = [#small(title) \ #text(size: 10.5pt, weight: "bold", volume)]
    grid(columns: (1fr,) * 4, ..one.volumes.map(cell))
  }
  if one.findings != "" [== Findings
    #one.findings]
  if one.markers.len() > 0 {
    [== Markers]
    let has-reasons = one.markers.any(row => row.reasons.len() > 0)
    let columns = if has-reasons { (auto, 62mm, 1fr) } else { (auto, 1fr, 0mm) }
    table-of(columns, one.markers.map(row => (row.title, value(row), reasons(row))))
  }
  if one.survival.len() > 0 {
    let cells(row) = (row.title, value(row) + if row.reasons.len() > 0 { block(above: 1.6mm, reasons(row)) })
    let figures = [== Predicted survival] + table-of((auto, 1fr), one.survival.map(cells))
    block(above: 4mm, grid(columns: (1fr, 50mm), column-gutter: 4mm, figures, drawing(one.curve)))
  }
  if one.note != "" {
    [== Note]
    one.note.split("\n").map(note-line).join()
  }
  if one.footnotes.len() > 0 {
    block(above: 4mm, width: 100%, inset: (top: 2mm), stroke: (top: 0.5pt + rule), small(one.footnotes.join(" ")))
  }
}

// On a crowded page the planes shrink first, and then everything, so nothing is cut off and there is no second page.
#for one in content.pages {
  page(layout(room => {
    let body(zoom) = block(width: room.width, align(left, summary(one, zoom)))
    let (tallest, shortest) = (1, least-zoom).map(zoom => measure(body(zoom)).height)
    let fitted = if tallest <= room.height {
      body(1)
    } else if shortest < room.height {
      body(1 - (1 - least-zoom) * (tallest - room.height) / (tallest - shortest))
    } else {
      scale(room.height / shortest * 100%, reflow: true, body(least-zoom))
    }
    place(top + center, fitted)
  }))
}
