const viewer = document.getElementById("viewer");
const slider = document.getElementById("slice");
function show() {
  viewer.style.setProperty("--slice", slider.value);
  document.getElementById("position").textContent = `${slider.valueAsNumber + 1} of ${Number(slider.max) + 1}`;
}
slider.addEventListener("input", show);
// A touchpad sends many small steps, and a wheel a few large ones.
let turned = 0;
viewer.querySelector(".panes").addEventListener("wheel", (event) => {
  event.preventDefault();
  turned += event.deltaMode ? 40 * event.deltaY : event.deltaY;
  if (Math.abs(turned) >= 40) {
    slider.valueAsNumber -= Math.sign(turned);
    turned = 0;
    show();
  }
}, { passive: false });
show();
