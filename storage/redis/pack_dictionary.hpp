#pragma once

#include <string_view>

namespace backlot {

/// What deflate is shown before each pack, since one job is too short to learn from: words that prompts often have, a
/// webhook's body, and a job's records, with the most common last.
///
/// No stored pack opens with any other text. A change of one byte needs a new record version.
inline constexpr std::string_view pack_dictionary =
    // Prompts.
    "subject_definitions: <Subject 1> is the <Picture 1> <Video 1> <Audio 1> summary: [reference generation] "
    "retention_analysis: (appears in [Shot 1]): fully_preserved - partially_preserved detailed_description: "
    "For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced. "
    "How the reference pictures align with the target video aligns with the -second mark of the target video. "
    "2D-animated 3D animation claymation documentary photorealistic high quality, highly detailed, slow motion, "
    "aerial view of drone shot of shallow depth of field, soft natural lighting, golden hour, dramatic shadows, "
    "reflections on the surface of the water, neon lights, a busy city street at night, a quiet forest, mountains in "
    "the "
    "distance, a sandy beach at sunset, ocean waves, clouds drift across the blue sky, sunlight streaming through the "
    "window, rain falls on snow-covered, a wooden table in a small kitchen, a modern office building, an empty room, "
    "a beautiful garden with flowers and trees, a little dog, a cat, a bird, a car drives along the road, "
    "bright colorful dark black white green yellow orange purple silver brown grey red large tall old "
    "a young woman with long hair, wearing a dress, an elderly man in a jacket and shirt, a child, people, "
    "stands in front of sits on the walks slowly toward the running, dancing, holding a turns her head and looks at "
    "raises his hand, their eyes, smiles, expression, begins to moves gently, continues, suddenly, quickly, finally, "
    "while the then the as she as he which is that are there is with a of a in a on a and a from the into the over the "
    "under the behind her beside him around the between the against the on the left on the right in the center of the "
    "frame, in the foreground, in the background, the scene, the atmosphere is calm, warm light, "
    "piano melody, acoustic guitar, strings, drums, a steady beat at a moderate tempo, volume, fades out, "
    "footsteps, wind, ambient sound of distant traffic, faint hum, rustling, breathing, laughter, can be heard, softly "
    "throughout. says in an off-screen voiceover: lips stay closed. voice (S2) (S1) says: <d>[English] </d> "
    "a wide shot, an extreme close-up of a medium shot of The camera zooms pulls out pans tilts tracks holds a static "
    "shot. The camera pushes in with small amplitude with large amplitude at fast speed at slow speed "
    "[Shot 3] [Shot 2] At 00:03.000, the camera cuts to a "
    R"(\n\noverall_soundscape: \n\nnon_diegetic_music: N/A)"
    // A webhook.
    R"({"key":"key_","origin":"https://","url":"https://)"
    R"("{\"created_at\":1,\"data\":{\"attempts\":1,\"audio_flow_shift\":3.0,\"completed_at\":1,\"created\":1,)"
    R"(\"created_at\":1,\"data\":[{\"audio_sample_rate\":32000,\"fps\":24,\"output_format\":\"mp4\",\"url\":\"https://)"
    R"(/v1/videos/video_06/content?token=1\"}],\"error\":null,\"eta_seconds\":null,\"expires_at\":null,)"
    R"(\"family\":\"h3\",\"flow_shift\":12.0,\"fps\":24,\"gpu_seconds\":,\"id\":\"video_06\",\"inference_time_s\":,)"
    R"(\"metadata\":{},\"model\":\"MiniMaxAI/MiniMax-H3\",\"num_frames\":124,\"num_inference_steps\":50,)"
    R"(\"object\":\"video\",\"priority\":\"normal\",\"progress\":100,\"prompt\":\"\",\"provenance\":{\"adapters\":[],)"
    R"(\"fingerprint\":\"\",\"precision\":\"bf16\",\"speedups\":[],\"version\":\"0.\",\"weights\":\"\"},)"
    R"(\"queue_position\":null,\"remixed_from_video_id\":null,\"sampler\":\"euler\",\"seconds\":\"5.166667\",\"seed\":,)"
    R"(\"size\":\"1344x768\",\"stage\":\"done\",\"status\":\"completed\",\"step\":49,\"step_skipping\":false,)"
    R"(\"synthetic\":false,\"takes\":[\"video_06\"],\"task\":\"t2va\",\"total_steps\":49,\"warnings\":[]},)"
    R"(\"id\":\"evt_06\",\"object\":\"event\",\"timestamp\":\"20Z\",\"type\":\"video.completed\"}")"
    // What some jobs have.
    R"("batch":"batch_06","is_shot":true,"item":,"last_frame":{"bytes":-last.rgb","master":{"bytes":-master.mkv",)"
    R"("record:2"],"shared":["inputs//file"],"shot":{"sequence":"video_06","trim":{"frames":124,"skipped":0}},)"
    R"("takes":["video_06","origin":"video_06","references":[{"loras":[{"name":"parameters":{"family":"ltx-2",)"
    R"("keyframes":[{"bytes":3096576,"frame_index":0,"key":"jobs/video_06/keyframe-first.rgb","kind":"image",)"
    R"("role":"first_frame","sha256":"","shape":{"frames":1,"size":{"height":768,"width":1344}}}],"input:first_frame")"
    R"("error":{"blame":"request","code":"cancelled","message":"The job was cancelled.","param":""},)"
    R"("type":"cancelled"},"type":"failed"},"type":"retried"},"type":"handed_back"},"guessed":true,)"
    // What nearly all have.
    R"("allowance":{"max_queued":0,"max_running":0,"weight":1},"attempts":1,"bytes":1,"charged":0,"created_at":1,)"
    R"("deadline":1,"delivered":true,"estimate":{"decode":0.,"finalize":0.,"guessed":false,"step":0.},"events":5,)"
    R"("failed_on":{},"gpu_seconds":,"granted_at":1,"group":"-g0","group_size":4,"key":"key_","needs":["family:h3"],)"
    R"("not_before":0,"on_gpu":false,"preempted":false,"preemptible":true,"progress":{"frames":124,"measured":)"
    R"({"decode":0.,"finalize":0.,"guessed":false,"step":0.},"stage":"done","step":49},"request_id":"req_",)"
    R"("retention_ms":604800000,"sequence":,"version":1,"video":{"bytes":,"key":"jobs/video_06-video.mp4","sha256":")"
    R"("},"warnings":{},"work":{"frames":124,"prompt_rows":,"rows":,"steps":49})"
    "\n"
    R"({"extends":null,"family":"h3","metadata":{},"model":"MiniMaxAI/MiniMax-H3","priority":"normal","profile":"h3",)"
    R"("segment":null,"spec":{"audio_flow_shift":null,"flow_shift":null,"frames":124,"keyframes":[],"prompt":")"
    R"(integrated_multimodal_description: [Shot 1] Live-action, cinematic, ","seed":,"size":{"height":768,)"
    R"("width":1344},"steps":50},"tenant":"default","warnings":[],"webhook_url":"","whole_seconds":0})"
    "\n\"\"\n"
    R"([{"at":1,"attempt":0,"number":1,"order":,"type":"accepted"},{"at":1,"attempt":1,"fence":"1-1-","group":"",)"
    R"("number":2,"order":,"type":"granted"},{"at":1,"number":3,"order":,"step":,"type":"checkpointed"},{"at":1,)"
    R"("number":4,"order":,"step":49,"type":"left_gpu"},{"at":1,"number":5,"order":,"type":"succeeded"}])"
    "\nnull\n\"\"\n";

}  // namespace backlot
