// One A4 page for each `Summary` of report/summary.py.
#let content = json(bytes(sys.inputs.content))
#let (ink, muted, rule, blue, amber, red, green) = (
  "#1c232b", "#56616d", "#c3cad1", "#2f6690", "#d98e04", "#9b1c1c", "#1e5c40",
).map(rgb)

#set document(title: content.pages.map(one => one.title).join(", "), keywords: (content.mark,), date: none)
#set page(paper: "a4", margin: (x: 14mm, y: 12mm))
#set text(font: "DejaVu Sans", size: 8.8pt, fill: ink)
#set par(leading: 0.55em, spacing: 0.75em)
#set block(spacing: 3mm)
#show heading.where(level: 1): set text(size: 15pt)
#show heading.where(level: 2): set text(size: 8.8pt, fill: blue)
#show heading.where(level: 2): set block(above: 4mm, below: 2mm)
// Text without a space, such as a long path, would run off the page.
#show regex("[!-~]{36,}"): long => long.text.clusters().map(box).join()
// A number stays on one line with its unit.
#show regex("\\b[\\d.]+ m[mL]\\b"): box

#let small(body) = text(size: 7.6pt, fill: muted, body)
#let drawing(svg) = image(bytes(svg), format: "svg", width: 100%)
#let bar(colour, fill, body) = block(
  width: 100%, inset: (x: 3mm, y: 2.4mm), fill: fill, stroke: (left: 1.2mm + colour), body,
)

#let value(row) = text(weight: "bold", fill: if row.entered { green } else { ink }, row.text)
#let drivers(row) = if row.drivers.len() > 0 { small(row.drivers.join(", ")) }
#let table-of(columns, cells) = grid(columns: columns, column-gutter: 4mm, row-gutter: 2.2mm, ..cells.flatten())

#let summary(one) = {
  grid(
    columns: (1fr, 54mm), column-gutter: 4mm, align: (left + horizon, right + horizon),
    heading(one.title),
    text(size: 8pt, weight: "bold", fill: red, content.disclaimer),
  )
  if one.details.len() > 0 { block(one.details.map(box).join(h(2mm) + " ")) }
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
    block(below: 1.8mm, drawing(one.planes))
    one.legend.map(((title, colour)) => [#box(square(size: 2.2mm, fill: rgb(colour))) #small(title)]).join(h(4mm))
  }
  if one.volumes.len() > 0 {
    let cell((title, volume)) = [#small(title) \ #text(size: 10.5pt, weight: "bold", volume)]
    grid(columns: (1fr,) * one.volumes.len(), ..one.volumes.map(cell))
  }
  if one.findings != "" [== Findings
    #one.findings]
  if one.markers.len() > 0 {
    [== Markers]
    table-of((auto, 62mm, 1fr), one.markers.map(row => (row.title, value(row), drivers(row))))
  }
  if one.survival.len() > 0 {
    let cells(row) = (row.title, value(row) + if row.drivers.len() > 0 { linebreak() + drivers(row) })
    let figures = [== Survival] + table-of((auto, 1fr), one.survival.map(cells))
    block(above: 4mm, grid(columns: (1fr, 50mm), column-gutter: 4mm, figures, drawing(one.curve)))
  }
  if one.note != "" [== Note
    #one.note]
  if one.footnotes.len() > 0 {
    block(above: 4mm, width: 100%, inset: (top: 2mm), stroke: (top: 0.5pt + rule), small(one.footnotes.join(" ")))
  }
}

// A summary that is too tall is scaled down, so that nothing is cut off and there is never a second page.
#for one in content.pages {
  page(layout(room => {
    let body = block(width: room.width, align(left, summary(one)))
    let share = calc.min(1, room.height / measure(body).height)
    place(top + center, scale(share * 100%, reflow: true, body))
  }))
}
