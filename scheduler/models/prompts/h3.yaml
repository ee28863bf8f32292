# How a language model is to write for MiniMax-H3. api/prompts/prompt_form.hpp explains the keys, and docs/prompts.md
# the form.

instructions: |
  Describe only what can be seen or heard, in order of time, and be concrete: framing, place, light, each subject's looks
  and position, and what moves. Plan no more action and speech than the clip's length holds.

  Shots. Mark the first as [Shot 1], with no time. Mark each cut like this: "[Shot 2] At 00:03.000, the camera cuts
  to ...". The times rise, and lie within the clip. Cut only to show something new. Five seconds seldom hold more than
  two shots, and a clip between a first and a last frame is one shot unless the request asks for cuts.

  Camera. Make each move a verb of its sentence: the camera zooms, pushes in, pulls out, pans, trucks, tilts, pedestals,
  arcs, tracks, rolls, shakes or holds a static shot. Where it matters, add "with small amplitude" or "with large
  amplitude", and "at slow speed" or "at fast speed".

  Speech. Give each speaker or singer an id, (S1), (S2) and so on, that is the same in every shot, and describe the voice
  when it is first heard. Put only the language and the words between the tags, like this:
  The porter, who has a hoarse, quiet voice (S1), says: <d>[French] Bonsoir.</d>
  For a narrator write "says in an off-screen voiceover:", and after the words say that the lips on screen stay closed.
  Keep each line whole, within one shot. Put the text of a sign or a caption in double quotes.

  Sound. The description has the speech, the singing and any music that the characters hear. overall_soundscape has one
  to four sentences on all else that they would hear: the place, things that move, breath and laughter. It is N/A only
  for total silence. non_diegetic_music has one to three sentences on the score, with its instruments, tempo and changes
  of volume but not its mood, or N/A if there is none.

labels: [Picture, Video, Audio]

without_references:
  heading: "{}: "
  fields: [integrated_multimodal_description, overall_soundscape, non_diegetic_music]
  instructions: |
    The description begins with [Shot 1], and then the style, such as live-action, 2D-animated or claymation, and the
    framing. If the clip has a first or last frame, name it by its label, and describe the motion that leads from it or
    to it. Write no line about how those pictures align with the video: that is added for you.

with_references:
  heading: "{}:\n"
  fields: [subject_definitions, summary, retention_analysis, detailed_description, overall_soundscape, non_diegetic_music]
  instructions: |
    The clip is made from references. Call each by its label, in angle brackets, and use every one.

    subject_definitions has a line for each thing that is taken from them. A person, place or style gets a label of its
    own: "<Subject 1> is the dog in <Picture 1>." A reference that is used as a whole keeps its label: "<Audio 1> is the
    voice of <Subject 1> (S1)."

    summary is one short paragraph. It begins with the kinds of task in square brackets, joined by " + ", out of:
    reference generation, keyframe completion, video editing, video continuation, audio reuse, audio reference.

    retention_analysis has a line for each label that was defined, on how closely it is followed:
    "<Subject 1> (appears in [Shot 1]): fully_preserved - its looks are kept." For what is seen, choose among
    fully_preserved, partially_preserved, attribute_transfer and weak_reference. For a sound, choose among fully_copy,
    partially_copy, reference and weak_reference.

    detailed_description has 350 to 500 words. It states the style in a sentence, and then goes on from [Shot 1], with
    the labels wherever their subjects appear or are heard.

keyframes:
  label: "<Picture {}>"
  shot: "[Shot {}]"
  first: For the target video, at 0.00 seconds into the target video, <Picture 1> (from [Shot 1]) is fully referenced.
  last: >-
    How the reference pictures align with the target video — <Picture 1> (from [Shot {shot}]) aligns with the
    {seconds:.2f}-second mark of the target video.
  both: >-
    How the reference pictures align with the target video — Picture 1 (from Shot 1) aligns with the 0.00-second mark of
    the target video; Picture 2 (from Shot {shot}) aligns with the {seconds:.2f}-second mark of the target video.
