#include "ops/backlot/client/samples.hpp"

namespace backlot::client {
namespace {

// A face, words, a cut and sounds that belong to what is seen, so that whoever watches it can judge each.
// docs/prompts.md explains the form, with this as its example.
constexpr const char* structured_prompt =
    "integrated_multimodal_description: [Shot 1] Live-action, cinematic, a medium shot of a village forge in the "
    "morning, with daylight falling through an open door on the left and a coal fire glowing at the back. A "
    "grey-haired blacksmith in a brown leather apron holds an orange-hot horseshoe on the anvil with tongs. The camera "
    "pushes in at slow speed as she strikes it twice with a hammer, and each blow throws a few sparks. [Shot 2] At "
    "00:02.500, the camera cuts to a close-up of her face, lit by the fire. The blacksmith, who has a low, warm voice "
    "(S1), looks the horseshoe over, smiles and says: <d>[English] That one will hold.</d>\n\n"
    "overall_soundscape: Two hammer blows ring on steel and die away in a stone room. Coals crackle softly "
    "throughout.\n\n"
    "non_diegetic_music: N/A";

constexpr const char* prose_prompt =
    "A medium shot of a village forge in the morning, with daylight falling through an open door on the left and a "
    "coal fire glowing at the back. A grey-haired blacksmith in a brown leather apron holds an orange-hot horseshoe on "
    "the anvil with tongs. The camera moves slowly closer as she strikes it twice with a hammer. Each blow rings out "
    "and throws a few sparks. She smiles and says in a low, warm voice, \"That one will hold.\" Coals crackle softly.";

}  // namespace

Sample Sample::small() {
  return {"A blacksmith hammers a glowing horseshoe on an anvil. Sparks fly, and each blow rings out.", {448, 256}, 10};
}

Sample Sample::full_size(const ModelFamily& family) {
  return {family.name == "h3" ? structured_prompt : prose_prompt, family.canvas.largest, 5};
}

}  // namespace backlot::client
