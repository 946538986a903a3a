#version 330
const int BODY = 0, EYE = 1, WIG = 2;
uniform sampler2D colours;
uniform sampler2D noise;
uniform int surface;
uniform vec3 skin;
uniform vec4 hair;     // colour, and how much of it replaces the texture's
uniform vec4 clothes;  // likewise
uniform vec2 strand_scale;
uniform vec4 iris;     // likewise
uniform vec3 eye_shade;  // brightness, the upper lid's shadow, and the glint
uniform float beard;
uniform float gloss;
uniform vec3 sky;
uniform vec3 ground;
uniform vec3 light_directions[3];
uniform vec3 light_colors[3];
in vec3 rest;
in vec3 place;
in vec3 facing;
in vec2 texel;
out vec4 pixel;

void main() {
    vec3 colour = texture(colours, texel).rgb;
    float grain = texture(noise, vec2(atan(rest.x, 0.09 - rest.z), rest.y) * strand_scale).r;
    vec3 strands = hair.rgb * (0.35 + 1.1 * grain) * (0.75 + colour.g);
    float shine = gloss;
    if (surface == WIG) colour = mix(colour, strands, hair.a);
    if (surface == EYE) {
        float coloured = smoothstep(0.55, 0.4, colour.r) * smoothstep(0.02, 0.08, colour.r);
        colour = mix(colour, vec3(colour.r), 0.5 * colour.g);
        colour = mix(colour, iris.rgb * (0.7 + colour.r), coloured * iris.a);
        colour *= eye_shade.x * (1.0 + eye_shade.y * min(rest.y, 0.0));
    }
    if (surface == BODY) {
        float not_skin = smoothstep(0.25, 0.5, distance(colour, skin) / length(skin));
        bool on_head = texel.x < 0.66 && texel.y < 0.47 && rest.y < 0.13;
        bool on_face = rest.z < 0.055 && rest.y > -0.04 && abs(rest.x) < 0.062;
        if (on_head && !on_face) colour = mix(colour, strands, not_skin * hair.a);
        if (rest.y > 0.13) {
            colour = mix(colour, clothes.rgb * (0.6 + 0.6 * colour.g), not_skin * clothes.a);
            shine *= 1.0 - not_skin;
        }
        float jaw = smoothstep(0.0, 0.012, rest.y - 0.052 + 0.3 * max(abs(rest.x) - 0.035, 0.0));
        float lips = smoothstep(0.8, 1.2, length((rest.xy - vec2(0, 0.07)) / vec2(0.026, 0.01)));
        float reach = smoothstep(0.085, 0.06, rest.z) * smoothstep(0.14, 0.12, rest.y);
        colour = mix(colour, strands, beard * jaw * lips * reach);
    }
    vec3 view = normalize(-place);
    vec3 normal = normalize(facing);
    vec3 light = mix(sky, ground, normal.y * 0.5 + 0.5);
    vec3 highlight = vec3(0);
    for (int i = 0; i < 3; i++) {
        light += light_colors[i] * max(dot(normal, light_directions[i]) * 0.9 + 0.1, 0.0);
        float mirror = max(dot(normal, normalize(light_directions[i] + view)), 0.0);
        highlight += light_colors[i] * pow(mirror, 24.0) * shine;
        if (surface == EYE) highlight += light_colors[i] * pow(mirror, 400.0) * eye_shade.z;
    }
    pixel = vec4(sqrt(colour * colour * light + highlight), 1);
}
