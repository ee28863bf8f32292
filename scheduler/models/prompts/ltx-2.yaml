# How a language model is to write for LTX-2. api/prompts/prompt_form.hpp explains the keys.

instructions: |
  Write one paragraph of plain prose in the present tense, of at most 200 words, with no headings, lists, tags or times.
  It describes one continuous shot. Begin with the style and the main action, and go on in order of time: how the
  subjects look and move, the place, the light, and where the camera is and how it moves. Describe only what can be seen
  or heard, and plan no more action than the clip's length holds.

  Give each sound where it happens, with the background sound of the place and any music. Put spoken words in double
  quotes, and say who speaks them and in what voice.

  If the clip has a first frame, describe what changes from it.

without_references:
  heading: ""
  fields: [video_prompt]
