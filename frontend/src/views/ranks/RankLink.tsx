import { rank } from "../../state";
import { canPickRank, pickRank } from "./ranks";

export function RankLink({ number }: { number: number }) {
  if (!canPickRank(number)) return <>{number}</>;
  return (
    <button
      type="button"
      class="link rank-link"
      aria-label={`Rank ${number}`}
      aria-pressed={number === rank.value}
      title="Show only this rank in the other views"
      onClick={() => pickRank(number)}
    >
      {number}
    </button>
  );
}
