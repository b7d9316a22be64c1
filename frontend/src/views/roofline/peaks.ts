/** The peaks that the user typed. The roofline and the operator table both follow them. */
import { offline } from "../../api";
import { urlParam } from "../../state";

export const peakFlops = urlParam("peakFlops", "");
export const peakBandwidth = urlParam("peakBandwidth", "");

export function givenPeaks(): Record<string, string | null> {
  if (offline) return {};
  return { peak_flops: peakFlops.value || null, peak_bandwidth: peakBandwidth.value || null };
}
