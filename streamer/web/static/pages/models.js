// Models: the list of them, or one with its training, classes, clips and versions.
import showList from "./models/list.js";
import showModel from "./models/model.js";

export default (root, route) => (route.path.length ? showModel(root, route) : showList(root, route));
