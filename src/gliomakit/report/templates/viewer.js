const viewer = document.getElementById("viewer");
const slider = document.getElementById("slice");
function show() {
  viewer.style.setProperty("--slice", slider.value);
  document.getElementById("position").textContent = `${slider.valueAsNumber + 1} of ${Number(slider.max) + 1}`;
}
slider.addEventListener("input", show);
// A touchpad sends many small steps, and a wheel a few large ones.
let turned = 0;
const panes = viewer.querySelector(".panes");
panes.addEventListener("wheel", (event) => {
  // The wheel still moves the page until the viewer is in view, and again after the last slice. With Ctrl, it zooms.
  const box = (viewer.offsetHeight < innerHeight ? viewer : panes).getBoundingClientRect();
  const isHidden = event.deltaY > 0 ? box.bottom > innerHeight + 1 : box.top < -1;
  const isLast = slider.value === (event.deltaY > 0 ? slider.min : slider.max);
  if (isHidden || isLast || event.ctrlKey || !event.cancelable) return;
  event.preventDefault();
  turned += event.deltaMode ? 40 * event.deltaY : event.deltaY;
  if (Math.abs(turned) >= 40) {
    slider.valueAsNumber -= Math.sign(turned);
    turned = 0;
    show();
  }
}, { passive: false });
show();
