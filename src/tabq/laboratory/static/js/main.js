import { startAddress } from "./address.js";
import { startReadout } from "./board/readout.js";
import { startStage } from "./board/stage.js";
import { startVerdict } from "./board/verdict.js";
import { startExact } from "./cards/exact.js";
import { startHistory } from "./cards/history.js";
import { startProgress } from "./cards/progress.js";
import { startUpdate } from "./cards/update.js";
import { startDriving } from "./driving.js";
import { connect } from "./engine.js";
import { startHeader } from "./header.js";
import { startEditor } from "./panels/editor.js";
import { startSettings } from "./panels/settings.js";
import { startPlayback } from "./playback.js";
import { state } from "./store.js";
import { startTour } from "./tour/tour.js";
import { startUndo } from "./undo.js";

state.choices = await connect();
if (state.choices) {
  startHeader();
  startUndo();
  startPlayback();
  startDriving();
  startUpdate();
  startHistory();
  startStage();
  startVerdict();
  startReadout();
  startExact();
  startProgress();
  startSettings();
  startEditor();
  startTour();
  await startAddress();
  document.body.dataset.ready = true;
}
