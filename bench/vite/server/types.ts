export interface Task {
  id: number;
  title: string;
  done: boolean;
}

export interface List {
  id: number;
  title: string;
  tasks: Task[];
  progress: string;
}

export interface Board {
  name: string;
  lists: List[];
}
