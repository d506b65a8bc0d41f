// Teaching a moment of a camera's last minute.
import { post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { clock } from "../../lib/format.js";
import { pickLabel } from "../../lib/labels.js";
import { href } from "../../lib/router.js";
import { screen } from "../../lib/scene.js";
import { toast } from "../../lib/toast.js";

/** With no row and no time, it is the latest moment, for the camera's first model that can be taught. */
export async function teachMoment(camera, row, time) {
  const held = await post("live/moment", { camera, model: row?.model, zone: row?.zone, time });
  const still = screen("The chosen moment");
  still.image.src = `data:image/jpeg;base64,${held.picture}`;
  still.element.classList.add("player");
  const where = [camera, held.zone, clock(held.time)].filter(Boolean).join(" · ");
  const preview = [still.element, h("p.muted", `${where}. It becomes a lesson for `, h("a", { href: href("models", [held.model]) }, held.model), ".")];
  for (let label; (label = await pickLabel({ classes: held.classes, preview })); ) {
    try {
      const lesson = await post("live/teach", { moment: held.moment, label });
      const run = () => post(`models/${encodeURIComponent(lesson.model)}/discard`, { ids: [lesson.id] }).then(() => toast("Undone"));
      return toast(`Taught to ${lesson.model} as “${lesson.label}”. Train it under Models.`, { action: "Undo", run });
    } catch (error) {
      toast(error.message, { kind: "bad" });
    }
  }
}
