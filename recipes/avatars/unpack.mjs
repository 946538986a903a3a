// node unpack.mjs AVATARS OUT
// Decodes VALID's meshopt-compressed .glb files into plain arrays in the rest pose, in metres.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { NodeIO } from "@gltf-transform/core";
import { ALL_EXTENSIONS } from "@gltf-transform/extensions";
import { MeshoptDecoder } from "meshoptimizer";

const MORPHS = /(eyeClose|eyeOpen|squint|lowLid|smileOpen|smileClose|browUp|browDown|AE_AA|UW_U|Shout|MouthOpen)_h$/;
const io = new NodeIO().registerExtensions(ALL_EXTENSIONS).registerDependencies({ "meshopt.decoder": MeshoptDecoder });

function readFloats(accessor) {
  const size = accessor.getElementSize();
  const values = new Float32Array(accessor.getCount() * size);
  const element = [];
  for (let i = 0; i < accessor.getCount(); i++) values.set(accessor.getElement(i, element), i * size);
  return values;
}

async function unpack(file, directory) {
  const root = (await io.read(file)).getRoot();
  const chunks = [];
  let length = 0;
  const store = (values) => {
    chunks.push(Buffer.from(values.buffer));
    length += values.length;
    return [length - values.length, length];
  };
  const meshes = root.listNodes().filter((node) => node.getMesh()).map((node) => {
    const [primitive] = node.getMesh().listPrimitives();
    const skin = node.getSkin();
    const names = node.getMesh().getExtras().targetNames ?? [];
    const morphs = primitive.listTargets().flatMap((target, i) =>
      MORPHS.test(names[i]) ? [[names[i].match(/(\w+)_h$/)[1].replace(/^t_/, ""), store(readFloats(target.getAttribute("POSITION")))]] : []);
    const arrays = primitive.listSemantics().map((name) => [name, store(readFloats(primitive.getAttribute(name)))]);
    return {
      name: node.getName(),
      material: primitive.getMaterial().getName(),
      ...Object.fromEntries(arrays),
      triangles: store(readFloats(primitive.getIndices())),
      morphs: Object.fromEntries(morphs),
      inverse_binds: store(readFloats(skin.getInverseBindMatrices())),
      joints: skin.listJoints().map((joint) => ({
        name: joint.getName(),
        parent: joint.getParentNode()?.getName(),
        world: joint.getWorldMatrix(),
      })),
    };
  });
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, "arrays.bin"), Buffer.concat(chunks));
  for (const material of root.listMaterials().filter((material) => material.getBaseColorTexture())) {
    writeFileSync(join(directory, `${material.getName()}.webp`), material.getBaseColorTexture().getImage());
  }
  writeFileSync(join(directory, "meshes.json"), JSON.stringify(meshes));
}

const [source, out] = process.argv.slice(2);
for (const file of readdirSync(source, { recursive: true }).filter((name) => name.endsWith(".glb"))) {
  await unpack(join(source, file), join(out, basename(file, ".glb")));
}
